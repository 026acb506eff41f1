// The loading, error and empty states of a view.

import { Alert, Button, Group, Paper, Skeleton, Stack, Text, ThemeIcon, Title } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, type LucideIcon } from "lucide-react";
import { useState, type ReactNode } from "react";

import { formatSentence } from "../text";

export function LoadingSkeleton() {
  return (
    <Stack gap="xs" role="status" aria-label="Loading">
      <Skeleton height={44} />
      <Skeleton height={44} opacity={0.6} />
      <Skeleton height={44} opacity={0.3} />
    </Stack>
  );
}

/** A `ref` callback for a message that may be rendered outside the viewport. */
export const scrollIntoView = (element: HTMLElement | null) => element?.scrollIntoView({ block: "nearest" });

export function ErrorAlert({ error, onRetry }: { error: Error | null | undefined; onRetry?: () => void }) {
  if (!error) return null;
  return (
    <Alert color="red" icon={<CircleAlert />}>
      <Group justify="space-between" wrap="nowrap">
        {formatSentence(error.message)}
        {onRetry && (
          <Button variant="default" size="compact-xs" flex="none" onClick={onRetry}>
            Try again
          </Button>
        )}
      </Group>
    </Alert>
  );
}

/** Renders the data of `query`. If a refetch fails, the previous data stays visible below the error. */
export function QueryView<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  // A query without data clears its error at each poll. Keeping the error here avoids flashing the skeleton.
  const [error, setError] = useState(query.error);
  if (!query.isPending && error !== query.error) setError(query.error);
  if (query.isPending && !error) return <LoadingSkeleton />;
  return (
    <>
      <ErrorAlert error={error} onRetry={() => void query.refetch()} />
      {query.data !== undefined && children(query.data)}
    </>
  );
}

interface EmptyStateProps {
  icon: LucideIcon;
  title: string;
  children: ReactNode;
  actions?: ReactNode;
}

export function EmptyState({ icon: Icon, title, children, actions }: EmptyStateProps) {
  return (
    <Paper px="md" py={56}>
      <Stack align="center" gap="xs" maw={480} mx="auto" ta="center">
        <ThemeIcon variant="light" size={40} radius="xl">
          <Icon style={{ width: 20, height: 20 }} />
        </ThemeIcon>
        <Title order={2}>{title}</Title>
        <Text c="dimmed" size="sm">
          {children}
        </Text>
        {actions && (
          <Group gap="xs" mt="xs" justify="center">
            {actions}
          </Group>
        )}
      </Stack>
    </Paper>
  );
}

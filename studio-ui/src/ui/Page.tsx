// The frame of a page: its title, breadcrumb and action buttons.

import { Anchor, Group, Stack, Text, Title } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "react-router";

import { useDatabase } from "../paths";

interface Props {
  title: string;
  parent?: { title: string; to: string };
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, parent, actions, children }: Props) {
  const database = useDatabase();
  return (
    <Stack gap="sm" w="100%" maw={1500} mx="auto">
      <title>{[title, database, "Docflume"].filter(Boolean).join(" · ")}</title>
      <Group justify="space-between" mih={36}>
        <Group gap="xs" wrap="nowrap" flex="1 1 240px" miw={0}>
          {parent && (
            <>
              <Anchor component={Link} to={parent.to} c="dimmed" fz="h1" flex="none">
                {parent.title}
              </Anchor>
              <Text c="dimmed" fz="h1" aria-hidden>
                /
              </Text>
            </>
          )}
          <Title order={1} lineClamp={1}>
            {title}
          </Title>
        </Group>
        <Group gap="xs">{actions}</Group>
      </Group>
      {children}
    </Stack>
  );
}

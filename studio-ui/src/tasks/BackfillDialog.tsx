// The dialog that counts and resends a selection of an ETL task's documents.

import { Autocomplete, Button, Group, Modal, Select, SimpleGrid, Stack, Text, TextInput } from "@mantine/core";
import { useDebouncedValue, useDisclosure } from "@mantine/hooks";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Send } from "lucide-react";
import { useState, type SyntheticEvent } from "react";

import { buildCollectionsQuery } from "../api/databases";
import type { LiveTask } from "../api/status";
import { backfillTask, buildTaskQuery } from "../api/tasks";
import { useDatabase } from "../paths";
import { formatQuantity } from "../text";
import { IconButton } from "../ui/buttons";
import { ErrorAlert } from "../ui/states";
import { describeResend } from "./labels";

const COUNT_DEBOUNCE_MILLISECONDS = 300;
const EMPTY_FILTERS = { Script: "", Collection: "", IdPrefix: "", From: "", To: "" };
const TIME_INPUT_PROPS = { type: "datetime-local", step: 1, max: "9999-12-31T23:59:59" };

type Filters = typeof EMPTY_FILTERS;

const toUtcTimestamp = (localTime: string) => (localTime ? new Date(localTime).toISOString() : null);

const buildRequest = (filters: Filters, isDryRun: boolean) => ({
  Script: filters.Script || null,
  Collection: filters.Collection.trim() || null,
  IdPrefix: filters.IdPrefix || null,
  From: toUtcTimestamp(filters.From),
  To: toUtcTimestamp(filters.To),
  DryRun: isDryRun,
});

export function BackfillButton({ task }: { task: LiveTask }) {
  const [isOpen, { open, close }] = useDisclosure();
  return (
    <>
      <IconButton icon={Send} label="Backfill" onClick={open} />
      <Modal opened={isOpen} onClose={close} size="lg" title={`Backfill “${task.Name}”`}>
        <BackfillForm task={task} onClose={close} />
      </Modal>
    </>
  );
}

function BackfillForm({ task, onClose }: { task: LiveTask; onClose: () => void }) {
  const database = useDatabase();
  const definition = useQuery(buildTaskQuery(database, task.TaskId));
  const collections = useQuery(buildCollectionsQuery(database)).data?.Collections ?? {};
  const [filters, setFilters] = useState(EMPTY_FILTERS);
  const updateFilters = (changes: Partial<Filters>) => setFilters({ ...filters, ...changes });
  const [countedFilters] = useDebouncedValue(filters, COUNT_DEBOUNCE_MILLISECONDS);
  const countQuery = useQuery({
    queryKey: ["backfill count", database, task.TaskId, countedFilters],
    queryFn: () => backfillTask(database, task.TaskId, buildRequest(countedFilters, true)),
    gcTime: 0,
  });
  const backfillMutation = useMutation({
    mutationFn: () => backfillTask(database, task.TaskId, buildRequest(filters, false)),
    onSuccess: onClose,
  });
  // The submit button is enabled only while it shows the count for the current `filters`.
  const documentCount = filters === countedFilters ? countQuery.data?.Count : undefined;

  function handleSubmit(event: SyntheticEvent) {
    event.preventDefault();
    backfillMutation.mutate();
  }

  return (
    <Stack component="form" gap="sm" onSubmit={handleSubmit}>
      <Text size="sm">
        Publishes the current state of the matching documents again, except those that are waiting or parked. The task
        keeps its position. {describeResend(definition.data ?? null)}
      </Text>
      {task.Scripts.length > 1 && (
        <Select
          label="Script"
          data={[{ value: "", label: "All scripts" }, ...task.Scripts.map(({ Name }) => Name)]}
          value={filters.Script}
          onChange={(name) => updateFilters({ Script: name ?? "" })}
        />
      )}
      <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
        <Autocomplete
          label="Collection"
          placeholder="All that the task reads"
          data={Object.keys(collections)}
          value={filters.Collection}
          onChange={(Collection) => updateFilters({ Collection })}
        />
        <TextInput
          label="Id prefix"
          placeholder="Any id"
          spellCheck={false}
          data-autofocus
          value={filters.IdPrefix}
          onChange={(event) => updateFilters({ IdPrefix: event.target.value })}
        />
        <TextInput
          label="Modified from (local time)"
          {...TIME_INPUT_PROPS}
          onChange={(event) => updateFilters({ From: event.target.value })}
        />
        <TextInput
          label="Modified before (local time)"
          {...TIME_INPUT_PROPS}
          onChange={(event) => updateFilters({ To: event.target.value })}
        />
      </SimpleGrid>
      <ErrorAlert error={definition.error ?? countQuery.error ?? backfillMutation.error} />
      <Group justify="end" gap="xs" mt="xs">
        <Button variant="default" onClick={onClose}>
          Cancel
        </Button>
        <Button type="submit" disabled={!documentCount || !definition.data} loading={backfillMutation.isPending}>
          {documentCount === undefined ? "Resend" : `Resend ${formatQuantity(documentCount, "document")}`}
        </Button>
      </Group>
    </Stack>
  );
}

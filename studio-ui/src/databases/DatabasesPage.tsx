// The page that lists, creates and deletes databases.

import { Anchor, Button, Group, Modal, Paper, Stack, Table, Text, TextInput } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { Database, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";

import { buildCollectionsQuery, createDatabase, databasesQuery, deleteDatabase } from "../api/databases";
import { buildStatusQuery } from "../api/status";
import { buildPaths } from "../paths";
import { HealthBadge, getWorstHealth } from "../ui/health";
import { formatCount, formatSentence } from "../text";
import { IconButton } from "../ui/buttons";
import { useConfirm } from "../ui/confirm";
import { ListTable } from "../ui/ListTable";
import { Page } from "../ui/Page";
import { SaveButton } from "../ui/SaveButton";
import { EmptyState, QueryView, ErrorAlert } from "../ui/states";

const TASK_POLL_MILLISECONDS = 5000;

export function DatabasesPage() {
  const databases = useQuery(databasesQuery);
  const [isDialogOpen, dialog] = useDisclosure();
  const createButton = (
    <Button leftSection={<Plus />} onClick={dialog.open}>
      New database
    </Button>
  );
  return (
    <Page title="Databases" actions={Boolean(databases.data?.length) && createButton}>
      <QueryView query={databases}>
        {(names) =>
          names.length === 0 ? (
            <EmptyState icon={Database} title="No databases yet" actions={createButton}>
              A database holds JSON documents, and the tasks that publish their changes to Kafka.
            </EmptyState>
          ) : (
            <DatabaseTable names={names} />
          )
        }
      </QueryView>
      <Modal opened={isDialogOpen} onClose={dialog.close} title="New database">
        <NewDatabaseForm onCancel={dialog.close} />
      </Modal>
    </Page>
  );
}

function DatabaseTable({ names }: { names: string[] }) {
  return (
    <Paper>
      <ListTable
        minWidth={600}
        className="single-line"
        headings={
          <>
            <Table.Th w="35%">Name</Table.Th>
            <Table.Th>Documents</Table.Th>
            <Table.Th>Collections</Table.Th>
            <Table.Th>Tasks</Table.Th>
            <Table.Th w={56} aria-label="Actions" />
          </>
        }
      >
        {names.map((name) => (
          <DatabaseRow key={name} name={name} />
        ))}
      </ListTable>
    </Paper>
  );
}

function DatabaseRow({ name }: { name: string }) {
  const confirm = useConfirm();
  const { data: stats, error } = useQuery(buildCollectionsQuery(name));
  const tasks = useQuery({ ...buildStatusQuery(name), refetchInterval: TASK_POLL_MILLISECONDS }).data;
  const confirmDelete = () =>
    confirm({
      title: `Delete the database “${name}”?`,
      consequence:
        "Its tasks stop, and its documents, tasks and connection strings leave the server. Its files move to the " +
        "server’s “deleted” folder. Messages in Kafka stay.",
      confirmLabel: "Delete database",
      onConfirm: () => deleteDatabase(name),
    });
  return (
    <Table.Tr>
      <Table.Td>
        <Anchor component={Link} to={buildPaths(name).getTasksPath()} fw={600} size="sm">
          {name}
        </Anchor>
      </Table.Td>
      {error ? (
        <Table.Td colSpan={3} c="var(--mantine-color-error)" title={error.message}>
          {formatSentence(error.message)}
        </Table.Td>
      ) : (
        <>
          <Table.Td>{stats && formatCount(stats.CountOfDocuments)}</Table.Td>
          <Table.Td>{stats && formatCount(Object.keys(stats.Collections).length)}</Table.Td>
          <Table.Td>
            <Group gap="xs" wrap="nowrap">
              <Text size="sm">{tasks?.length}</Text>
              {tasks?.[0] && <HealthBadge health={getWorstHealth(tasks)} />}
            </Group>
          </Table.Td>
        </>
      )}
      <Table.Td>
        <IconButton icon={Trash2} label={`Delete ${name}`} onClick={confirmDelete} />
      </Table.Td>
    </Table.Tr>
  );
}

function NewDatabaseForm({ onCancel }: { onCancel: () => void }) {
  const navigate = useNavigate();
  const queryClient = useQueryClient();
  const [name, setName] = useState("");
  const createMutation = useMutation({
    mutationFn: () => createDatabase(name.trim()),
    onSuccess: async () => {
      // With a stale list of databases, `Shell` would report the new database as missing.
      await queryClient.refetchQueries(databasesQuery);
      await navigate(buildPaths(name.trim()).getTasksPath());
    },
  });
  return (
    <Stack
      component="form"
      onSubmit={(event) => {
        event.preventDefault();
        createMutation.mutate();
      }}
    >
      <TextInput
        label="Name"
        description="Letters, digits, “_”, “-” and “.”"
        required
        data-autofocus
        value={name}
        onChange={(event) => setName(event.target.value)}
      />
      <ErrorAlert error={createMutation.error} />
      <Group justify="end" gap="xs">
        <Button variant="default" onClick={onCancel}>
          Cancel
        </Button>
        <SaveButton type="submit" loading={createMutation.isPending}>
          Create
        </SaveButton>
      </Group>
    </Stack>
  );
}

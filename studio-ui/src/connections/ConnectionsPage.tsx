// The page that lists the connection strings of a database.

import { Anchor, Badge, Button, Group, Paper, Table, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Cable, Pencil, Plus, Trash2 } from "lucide-react";
import { Link, useSearchParams } from "react-router";

import { getAddress, buildConnectionsQuery, deleteConnection, getOptions, type Connection } from "../api/connections";
import { useDatabase, usePaths } from "../paths";
import { isSameName } from "../text";
import { IconButton, IconLink } from "../ui/buttons";
import { useConfirm } from "../ui/confirm";
import { ListTable } from "../ui/ListTable";
import { Page } from "../ui/Page";
import { EmptyState, QueryView } from "../ui/states";
import { ConnectionDialog } from "./ConnectionDialog";
import { findService } from "./services";

export function ConnectionsPage() {
  const connections = useQuery(buildConnectionsQuery(useDatabase()));
  const [searchParams, setSearchParams] = useSearchParams();
  const editedName = searchParams.get("edit") ?? "";
  const editedConnection = connections.data?.find(
    (connection) => isSameName(connection.Name, editedName) && findService(connection),
  );
  const createButton = (
    <Button leftSection={<Plus />} onClick={() => setSearchParams("new")}>
      New connection string
    </Button>
  );
  return (
    <Page title="Connection Strings" actions={Boolean(connections.data?.length) && createButton}>
      <QueryView query={connections}>
        {(allConnections) =>
          allConnections.length === 0 ? (
            <EmptyState icon={Cable} title="No connection strings yet" actions={createButton}>
              A connection string says how to reach a Kafka cluster, a bucket, Kinesis, Cassandra or a schema registry.
              Any number of tasks can share one.
            </EmptyState>
          ) : (
            <ConnectionTable connections={allConnections} />
          )
        }
      </QueryView>
      {(editedConnection || searchParams.has("new")) && (
        <ConnectionDialog
          key={editedConnection?.Name}
          storedConnection={editedConnection}
          onClose={() => setSearchParams({}, { replace: true })}
        />
      )}
    </Page>
  );
}

function ConnectionTable({ connections }: { connections: Connection[] }) {
  return (
    <Paper>
      <ListTable
        minWidth={820}
        headings={
          <>
            <Table.Th w="14%">Name</Table.Th>
            <Table.Th w={170}>Type</Table.Th>
            <Table.Th>Address</Table.Th>
            <Table.Th>Options</Table.Th>
            <Table.Th w="18%">Used by</Table.Th>
            <Table.Th w={88} aria-label="Actions" />
          </>
        }
      >
        {connections.map((connection) => (
          <ConnectionRow key={connection.Name} connection={connection} />
        ))}
      </ListTable>
    </Paper>
  );
}

function ConnectionRow({ connection }: { connection: Connection }) {
  const { Name, KafkaConnectionSettings: kafkaSettings, UsedBy } = connection;
  const database = useDatabase();
  const paths = usePaths();
  const confirm = useConfirm();
  const service = findService(connection);
  const options = Object.keys(getOptions(connection));
  if (kafkaSettings.UseRavenCertificate) options.push("server certificate");
  const confirmDelete = () =>
    confirm({
      title: `Delete the connection string “${Name}”?`,
      consequence: "Its options and secrets are removed for good. The server refuses while a task uses it.",
      confirmLabel: "Delete connection string",
      onConfirm: () => deleteConnection(database, Name),
    });
  const emptyCell = (
    <Text size="sm" c="dimmed">
      None
    </Text>
  );
  return (
    <Table.Tr>
      <Table.Td fw={600} style={{ overflowWrap: "anywhere" }}>
        {Name}
      </Table.Td>
      <Table.Td>{service?.title ?? connection.Type}</Table.Td>
      <Table.Td className="mono">{getAddress(connection)}</Table.Td>
      <Table.Td>
        <Group gap={4}>
          {options.map((option) => (
            <Badge key={option} color="gray" fw={500}>
              {option}
            </Badge>
          ))}
          {options.length === 0 && emptyCell}
        </Group>
      </Table.Td>
      <Table.Td>
        {UsedBy.map((task) => (
          <Anchor key={task.Id} component={Link} to={paths.getTasksPath(task.Id)} size="sm" display="block" truncate>
            {task.Name}
          </Anchor>
        ))}
        {UsedBy.length === 0 && emptyCell}
      </Table.Td>
      <Table.Td>
        <Group gap={4} wrap="nowrap">
          {service && <IconLink icon={Pencil} label={`Edit ${Name}`} to={paths.getConnectionsPath(Name)} />}
          <IconButton icon={Trash2} label={`Delete ${Name}`} onClick={confirmDelete} />
        </Group>
      </Table.Td>
    </Table.Tr>
  );
}

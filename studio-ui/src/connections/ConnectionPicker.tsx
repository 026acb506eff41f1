// An input that selects, creates and tests a connection string of one type.

import { Button, Group, Select, Stack, Text, type BoxProps } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import type { ReactNode } from "react";

import { buildConnectionsQuery, type ConnectionType } from "../api/connections";
import { useDatabase } from "../paths";
import { isSameName } from "../text";
import { ConnectionDialog } from "./ConnectionDialog";
import { useConnectionTest } from "./useConnectionTest";

interface Props extends BoxProps {
  type: ConnectionType;
  label: string;
  /** The label of the option that selects no connection string. If undefined, there is no such option. */
  emptyLabel?: string;
  help?: string;
  error?: ReactNode;
  value: string | null;
  onChange: (name: string | null) => void;
}

export function ConnectionPicker({ type, label, emptyLabel, help, error, value, onChange, ...boxProps }: Props) {
  const allConnections = useQuery(buildConnectionsQuery(useDatabase())).data ?? [];
  const connections = allConnections.filter(({ Type }) => Type === type);
  const selectedConnection = connections.find(({ Name }) => isSameName(Name, value ?? ""));
  const connectionTest = useConnectionTest(selectedConnection);
  const [isDialogOpen, dialog] = useDisclosure();
  const emptyOptions = emptyLabel ? [{ value: "", label: emptyLabel }] : [];
  return (
    <Stack role="group" aria-label={label} gap="xs" {...boxProps}>
      <Group gap="xs" align="start">
        <Select
          label={label}
          placeholder={connections.length === 0 ? "None yet: create one" : "Pick one"}
          flex="1 1 180px"
          data={[...emptyOptions, ...connections.map(({ Name }) => Name)]}
          error={error}
          value={selectedConnection?.Name ?? (emptyLabel ? "" : null)}
          onChange={(name) => onChange(name || null)}
        />
        <Group gap="xs" className="align-with-input">
          <Button variant="default" leftSection={<Plus />} aria-label="New connection string" onClick={dialog.open}>
            New
          </Button>
          {connectionTest.button}
        </Group>
      </Group>
      {help && (
        <Text className="help" mt={-5}>
          {help}
        </Text>
      )}
      {connectionTest.resultAlert}
      {isDialogOpen && <ConnectionDialog type={type} onSaved={onChange} onClose={dialog.close} />}
    </Stack>
  );
}

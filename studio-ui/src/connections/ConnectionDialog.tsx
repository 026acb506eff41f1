// The dialog that creates or edits a connection string.

import { Button, Checkbox, Group, Modal, Select, SimpleGrid, Stack, Text, TextInput } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect, useId, useState, type SyntheticEvent } from "react";

import { buildConnectionsQuery, saveConnection, type Connection, type ConnectionType } from "../api/connections";
import { versionQuery } from "../api/databases";
import { useDatabase } from "../paths";
import { formatQuantity, isSameName } from "../text";
import { DiscardDialog, useUnloadGuard } from "../ui/NavigationGuard";
import { isDuplicateKey } from "../ui/KeyValueRows";
import { SaveButton } from "../ui/SaveButton";
import { ErrorAlert } from "../ui/states";
import { formToConnection, createEmptyForm, connectionToForm } from "./form";
import { KafkaOptions } from "./KafkaOptions";
import { ServiceOptions } from "./ServiceOptions";
import { KAFKA, SERVICES } from "./services";
import { useConnectionTest } from "./useConnectionTest";

interface Props {
  storedConnection?: Connection;
  /** If set, only services of this type are offered. */
  type?: ConnectionType;
  onSaved?: (name: string) => void;
  onClose: () => void;
}

export function ConnectionDialog({ storedConnection, type = storedConnection?.Type, onSaved, onClose }: Props) {
  const database = useDatabase();
  const isSecured = useQuery(versionQuery).data?.Secured;
  const existingConnections = useQuery(buildConnectionsQuery(database)).data;
  const services = SERVICES.filter((service) => !type || service.type === type);
  const [initialForm] = useState(() =>
    storedConnection ? connectionToForm(storedConnection) : createEmptyForm(services[0] ?? KAFKA),
  );
  const [form, setForm] = useState(initialForm);
  const [isDiscardDialogOpen, discardDialog] = useDisclosure();
  const stackId = useId();
  const updateForm = (changes: Partial<typeof form>) => setForm({ ...form, ...changes });

  const name = storedConnection?.Name ?? form.name.trim();
  const connection = formToConnection(form, name);
  const connectionTest = useConnectionTest(connection);
  const saveMutation = useMutation({
    mutationFn: () => saveConnection(database, connection),
    onSuccess: () => {
      onSaved?.(name);
      onClose();
    },
  });
  // Connection strings are saved by name, so a new one must not reuse an existing name.
  const isNameTaken = !storedConnection && existingConnections?.some((other) => isSameName(other.Name, name));
  const isValid = !isNameTaken && !form.rows.some((_, index) => isDuplicateKey(form.rows, index));
  const hasUnsavedChanges = JSON.stringify({ ...form, service: initialForm.service }) !== JSON.stringify(initialForm);
  const requestClose = hasUnsavedChanges ? discardDialog.open : onClose;
  useUnloadGuard(hasUnsavedChanges);

  // A `Modal` restores the focus when it closes, but this dialog is unmounted without closing.
  const [openerElement] = useState(document.activeElement as HTMLElement | null);
  useEffect(() => () => openerElement?.focus(), [openerElement]);

  function selectService(selectedTitle: string | null) {
    const service = services.find(({ title }) => title === selectedTitle) ?? KAFKA;
    setForm(createEmptyForm(service, form.name));
  }

  function handleSubmit(event: SyntheticEvent) {
    event.preventDefault();
    if (isValid) saveMutation.mutate();
  }

  return (
    <>
      <Modal
        opened
        size="lg"
        title={storedConnection ? "Edit connection string" : "New connection string"}
        onClose={requestClose}
        stackId={stackId}
      >
        <Stack component="form" gap="sm" onSubmit={handleSubmit}>
          <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm">
            <TextInput
              label="Name"
              required
              readOnly={Boolean(storedConnection)}
              variant={storedConnection ? "filled" : "default"}
              data-autofocus={!storedConnection || undefined}
              error={isNameTaken && "There is already a connection string with this name."}
              value={form.name}
              onChange={(event) => updateForm({ name: event.target.value })}
            />
            <Select
              label="Type"
              readOnly={services.length === 1}
              variant={services.length === 1 ? "filled" : "default"}
              data={services.map(({ title }) => title)}
              value={form.service.title}
              onChange={selectService}
            />
          </SimpleGrid>
          <TextInput
            {...form.service.address}
            required
            data-autofocus={Boolean(storedConnection) || undefined}
            value={form.address}
            onChange={(event) => updateForm({ address: event.target.value })}
          />
          {form.service === KAFKA ? (
            <KafkaOptions form={form} onChange={(rows) => updateForm({ rows })} />
          ) : (
            <ServiceOptions form={form} onChange={updateForm} />
          )}
          {form.service === KAFKA && (isSecured || initialForm.useCertificate) && (
            <Checkbox
              label="Use server certificate"
              description="Connects over TLS, and identifies to the brokers with this server’s own certificate."
              checked={form.useCertificate}
              onChange={(event) => updateForm({ useCertificate: event.target.checked })}
            />
          )}
          {storedConnection?.UsedBy[0] && (
            <Text size="xs" c="dimmed">
              Saving reconnects {formatQuantity(storedConnection.UsedBy.length, "task")}.
            </Text>
          )}
          {connectionTest.resultAlert}
          <ErrorAlert error={saveMutation.error} />
          <Group gap="xs" mt="xs">
            {connectionTest.button}
            <Button variant="default" ml="auto" onClick={requestClose}>
              Cancel
            </Button>
            <SaveButton type="submit" loading={saveMutation.isPending}>
              Save
            </SaveButton>
          </Group>
        </Stack>
      </Modal>
      <DiscardDialog opened={isDiscardDialogOpen} onCancel={discardDialog.close} onDiscard={onClose} />
    </>
  );
}

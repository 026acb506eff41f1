// The shared confirmation dialog for destructive actions.

import { Button, Group, Modal, Stack, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { createContext, use, useState, type ReactNode } from "react";

import { ErrorAlert } from "./states";

interface Confirmation {
  title: string;
  /** The text that describes the effect of `onConfirm`. */
  consequence: string;
  confirmLabel: string;
  onConfirm: () => Promise<unknown>;
}

const ConfirmContext = createContext<(confirmation: Confirmation) => void>(() => undefined);

/** Returns a function that opens the dialog for a `Confirmation`. */
export const useConfirm = () => use(ConfirmContext);

export function ConfirmProvider({ children }: { children: ReactNode }) {
  const [confirmation, setConfirmation] = useState<Confirmation>();
  const [opened, setOpened] = useState(false);
  const closeDialog = () => setOpened(false);
  const mutation = useMutation({ mutationFn: async () => confirmation?.onConfirm(), onSuccess: closeDialog });

  function requestConfirmation(request: Confirmation) {
    mutation.reset();
    setConfirmation(request);
    setOpened(true);
  }

  return (
    <ConfirmContext value={requestConfirmation}>
      {children}
      <Modal opened={opened} onClose={closeDialog} title={confirmation?.title}>
        <Stack>
          <Text size="sm">{confirmation?.consequence}</Text>
          <ErrorAlert error={mutation.error} />
          <Group justify="end" gap="xs">
            <Button variant="default" onClick={closeDialog} data-autofocus>
              Cancel
            </Button>
            <Button color="red" loading={mutation.isPending} onClick={() => mutation.mutate()}>
              {confirmation?.confirmLabel}
            </Button>
          </Group>
        </Stack>
      </Modal>
    </ConfirmContext>
  );
}

// Asks for confirmation before unsaved changes are discarded.

import { Button, Group, Modal, Text } from "@mantine/core";
import { useFocusReturn, useWindowEvent } from "@mantine/hooks";
import { useId } from "react";
import { useBlocker } from "react-router";

/** Navigation options that `NavigationGuard` does not block, for use after a save or a deletion. */
export const BYPASS_GUARD = { state: "bypass-guard" };

export function DiscardDialog({ opened, onCancel, onDiscard }: DiscardDialogProps) {
  const stackId = useId();
  // A modal in a `Modal.Stack` does not restore the focus when it closes.
  useFocusReturn({ opened });
  return (
    <Modal opened={opened} onClose={onCancel} title="Discard unsaved changes?" stackId={stackId}>
      <Text size="sm">What you have changed here has not been saved.</Text>
      <Group justify="end" gap="xs" mt="md">
        <Button variant="default" onClick={onCancel} data-autofocus>
          Keep editing
        </Button>
        <Button color="red" onClick={onDiscard}>
          Discard
        </Button>
      </Group>
    </Modal>
  );
}

interface DiscardDialogProps {
  opened: boolean;
  onCancel: () => void;
  onDiscard: () => void;
}

/** While `hasUnsavedChanges` is true, makes the browser ask for confirmation before the tab is closed or reloaded. */
export function useUnloadGuard(hasUnsavedChanges: boolean) {
  useWindowEvent("beforeunload", (event) => {
    if (hasUnsavedChanges) event.preventDefault();
  });
}

export function NavigationGuard({ hasUnsavedChanges }: { hasUnsavedChanges: boolean }) {
  useUnloadGuard(hasUnsavedChanges);
  // On "POP", `nextLocation.state` is that of an earlier navigation, so it must not bypass the guard.
  const blocker = useBlocker(
    ({ nextLocation, historyAction }) =>
      hasUnsavedChanges && (historyAction === "POP" || nextLocation.state !== BYPASS_GUARD.state),
  );
  return (
    <DiscardDialog
      opened={blocker.state === "blocked"}
      onCancel={() => blocker.reset?.()}
      onDiscard={() => blocker.proceed?.()}
    />
  );
}

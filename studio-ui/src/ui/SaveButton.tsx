// The save button, and the Ctrl+S shortcut that clicks it.

import { Button, type ButtonProps, type ElementProps } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { flushSync } from "react-dom";

const SHORTCUTS = "Control+S Meta+S";

/** The button of a page or a dialog that Ctrl+S clicks. */
export function SaveButton(props: ButtonProps & ElementProps<"button", keyof ButtonProps>) {
  return <Button aria-keyshortcuts={SHORTCUTS} {...props} />;
}

/** Returns the `SaveButton` of the open dialog, or of the page if no dialog is open. */
function findActiveSaveButton() {
  const dialogs = document.querySelectorAll("[aria-modal]");
  // The upper of two dialogs is a confirmation, which has no `SaveButton`.
  if (dialogs.length > 1) return null;
  return (dialogs[0] ?? document).querySelector<HTMLButtonElement>(`[aria-keyshortcuts="${SHORTCUTS}"]`);
}

function handleSaveShortcut(event: KeyboardEvent) {
  // Once a dialog has saved and closed, a key repeat would save the page behind it.
  if (event.repeat) return;
  // A `TagsInput` commits its typed text only on blur.
  const focusedElement = document.activeElement as HTMLElement | null;
  flushSync(() => focusedElement?.blur());
  focusedElement?.focus();
  findActiveSaveButton()?.click();
}

/** Binds Ctrl+S for the whole studio. Call it once. */
export function useSaveShortcut() {
  useHotkeys([["mod+S", handleSaveShortcut]], [], true);
}

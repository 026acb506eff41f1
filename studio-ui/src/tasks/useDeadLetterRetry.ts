// Retries dead letters, with a confirmation for any retry that may publish a version out of order.

import { useMutation } from "@tanstack/react-query";

import { buildDeadLetterSelection, retryDeadLetters, type DeadLetter } from "../api/tasks";
import { useDatabase } from "../paths";
import { useConfirm } from "../ui/confirm";

const SUPERSEDED_WARNING =
  "If a later change of the document has been published, consumers receive the superseded version after it. " +
  "A compacted topic then keeps the older state.";

export function useDeadLetterRetry(taskId: number) {
  const database = useDatabase();
  const confirm = useConfirm();
  const mutation = useMutation({
    mutationFn: (deadLetter?: DeadLetter) => retryDeadLetters(database, taskId, buildDeadLetterSelection(deadLetter)),
  });

  function confirmRetry(title: string, deadLetter?: DeadLetter) {
    const selection = { ...buildDeadLetterSelection(deadLetter), IncludeSuperseded: true };
    confirm({
      title,
      consequence: SUPERSEDED_WARNING,
      confirmLabel: "Retry",
      onConfirm: () => retryDeadLetters(database, taskId, selection).then(mutation.reset),
    });
  }

  /** Retries `deadLetter`. If that is undefined, retries all but those whose successor has been published. */
  function retrySelection(deadLetter?: DeadLetter) {
    if (deadLetter?.Superseded) confirmRetry(`Retry a superseded version of “${deadLetter.DocumentId}”?`, deadLetter);
    else mutation.mutate(deadLetter);
  }

  return {
    retrySelection,
    confirmRetrySuperseded: () => confirmRetry("Retry all, including superseded versions?"),
    /** The number of superseded versions that the last `retrySelection` left parked. */
    skippedCount: mutation.data?.SkippedSuperseded ?? 0,
    error: mutation.error,
    clearResult: mutation.reset,
  };
}

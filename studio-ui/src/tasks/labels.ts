// Labels that several views of a task share.

import type { Task } from "../api/tasks";

/** The tag of the only node. */
export const NODE_TAG = "A";

export const STATE_LABELS = { Enabled: "Enabled", Disabled: "Disabled", PartiallyEnabled: "Partly on" };

export const GUARANTEE_LABELS = { ExactlyOnce: "Exactly once", AtLeastOnce: "At least once" };

export const RESET_DISCARD_WARNING = "Parked versions that are superseded are discarded, and never published.";

/** Describes the effects of publishing documents again with the ETL task `definition`. */
export function describeResend(definition: Task | null): string {
  const queues = definition?.TaskType === "QueueEtl" ? definition.Queues : [];
  const deletingTopics = queues.filter((queue) => queue.DeleteProcessedDocuments).map(({ Name }) => Name);
  const duplicateNote = "Messages in Kafka stay, so consumers will see those documents once more.";
  if (deletingTopics.length === 0) return duplicateNote;
  return `${duplicateNote} Documents published to ${deletingTopics.join(", ")} are then deleted from this database.`;
}

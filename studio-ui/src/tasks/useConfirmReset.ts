// The confirmation dialog for resetting a task or one of its scripts.

import { useQueryClient } from "@tanstack/react-query";

import { sumMetric, type LiveTask, type ScriptStatus } from "../api/status";
import { resetTask, buildTaskQuery, type Task, type TaskType } from "../api/tasks";
import { useDatabase } from "../paths";
import { formatQuantity } from "../text";
import { useConfirm } from "../ui/confirm";
import { describeResend, RESET_DISCARD_WARNING } from "./labels";

const REREAD_TOPICS = "It reads its topics again, from the oldest message that Kafka has.";

const DEFAULT_CONSEQUENCE = "It reads its source again, so records may be delivered once more.";

const RESET_CONSEQUENCES: Partial<Record<TaskType, string>> = {
  QueueSink: `${REREAD_TOPICS} Documents stay, so a script that counts or sums adds those messages once more.`,
  TextFiles:
    "It reads every file in the folder again, from its first line. " +
    "Messages in Kafka stay, so consumers will see those lines once more.",
  Kinesis:
    "It reads the stream again, from the task’s start position. " +
    "Messages in Kafka stay, so consumers may see records once more. From Latest, it skips those that wait now.",
  Cassandra: `${REREAD_TOPICS} Their rows are written again, over any change that has been made to them since.`,
  ObjectStorage:
    `${REREAD_TOPICS} Objects stay, and the new ones start at other offsets, so a message can end up in two. ` +
    "Give the task an empty folder first.",
};

function describeEtlReset(scripts: ScriptStatus[], definition: Task | null): string {
  const documentCount = sumMetric(scripts, "TotalDocuments");
  const consequence =
    `It starts from the beginning, and publishes ${formatQuantity(documentCount, "document")} again. ` +
    describeResend(definition);
  return sumMetric(scripts, "Parked") === 0 ? consequence : `${consequence} ${RESET_DISCARD_WARNING}`;
}

function describeConnectorReset(type: TaskType, scripts: ScriptStatus[]): string {
  const consequence = RESET_CONSEQUENCES[type] ?? DEFAULT_CONSEQUENCE;
  const deadLetterCount = sumMetric(scripts, "Parked");
  if (deadLetterCount === 0) return consequence;
  return `${consequence} It discards ${formatQuantity(deadLetterCount, "parked record")}.`;
}

/** Returns a function that asks for confirmation, and then resets its `script`, or all of `task` without one. */
export function useConfirmReset(task: LiveTask) {
  const database = useDatabase();
  const confirm = useConfirm();
  const queryClient = useQueryClient();
  // The error is ignored: if the server is unreachable, the reset request reports that.
  const fetchDefinition = () => queryClient.fetchQuery(buildTaskQuery(database, task.TaskId)).catch(() => null);
  return async (script?: ScriptStatus) => {
    const scripts = script ? [script] : task.Scripts;
    const consequence =
      task.TaskType === "QueueEtl"
        ? describeEtlReset(scripts, await fetchDefinition())
        : describeConnectorReset(task.TaskType, scripts);
    confirm({
      title: `Reset “${script?.Name ?? task.Name}”?`,
      consequence,
      confirmLabel: script ? "Reset script" : "Reset task",
      onConfirm: () => resetTask(database, task.TaskId, script?.Name),
    });
  };
}

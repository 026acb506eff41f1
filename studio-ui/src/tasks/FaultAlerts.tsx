// The alerts that show why a task is not delivering, with advice and recovery actions.

import { Alert, Anchor, Button, Group, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { CircleAlert } from "lucide-react";
import { Link } from "react-router";

import type { ErrorCode } from "../api/client";
import { buildConnectionsQuery } from "../api/connections";
import type { LiveTask, ScriptStatus } from "../api/status";
import { findService } from "../connections/services";
import { useDatabase, usePaths } from "../paths";
import { formatSentence, formatTime } from "../text";
import { getTaskTypeInfo, isEditableTaskType } from "./taskTypes";

const ADVICE_BY_CODE: Partial<Record<ErrorCode, string>> = {
  BadRecord: "Correct the table or the statement, or set the task to park bad records.",
  KafkaAuthorization: "Expand the task, enter its principal under Kafka ACLs, and run those commands.",
  KafkaTopicMissing: "Create the topic, or correct its name in the task.",
  SchemaRegistryError: "Check the schema registry, its connection string, and the task’s format.",
  ServiceError: "Check that service, and the address and credentials for it.",
  DirectoryError: "Check the folder, and that the server may use it.",
  KafkaUnreachable: "Check that the brokers are running, and that the bootstrap servers are right.",
  KafkaTls: "Check security.protocol, and that this server and the brokers trust each other’s certificates.",
  KafkaAuthentication: "Check the mechanism, the user name and the password.",
  KafkaProducerFenced: "Another producer has this transactional ID. Stop any other copy of this database.",
  InvalidScript: "Edit the task, and correct the script.",
};
const DEFAULT_ADVICE =
  "Expand the task and press Check access, which tests the connections, the topics and the grants.";

const BLOCKED_HEALTHS: ScriptStatus["Health"][] = ["Stalled", "Failing", "Stopped"];

/** The scripts of a task that are blocked for the same reason. */
interface FaultGroup {
  /** Undefined for stalled scripts, which have no current error. */
  fault?: NonNullable<ScriptStatus["LastError"]>;
  scripts: ScriptStatus[];
}

function groupByFault(scripts: ScriptStatus[]): FaultGroup[] {
  const groupsByMessage = new Map<string | undefined, FaultGroup>();
  for (const script of scripts) {
    if (!BLOCKED_HEALTHS.includes(script.Health)) continue;
    const fault = script.Health === "Stalled" ? undefined : (script.LastError ?? undefined);
    const group = groupsByMessage.get(fault?.Message) ?? { fault, scripts: [] };
    group.scripts.push(script);
    groupsByMessage.set(fault?.Message, group);
  }
  return [...groupsByMessage.values()];
}

interface Props {
  task: LiveTask;
  onRestart: () => void;
}

export function FaultAlerts({ task, onRestart }: Props) {
  return groupByFault(task.Scripts).map((group) => (
    <FaultAlert key={group.fault?.Message ?? ""} {...group} task={task} onRestart={onRestart} />
  ));
}

function FaultAlert({ task, fault, scripts, onRestart }: Props & FaultGroup) {
  const { itemNoun } = getTaskTypeInfo(task);
  const message = fault?.Message ?? `${itemNoun}s are waiting, and none has been delivered for five seconds or more`;
  const affectsAllScripts = scripts.length === task.Scripts.length;
  const scriptPrefix = affectsAllScripts ? "" : `${scripts.map(({ Name }) => Name).join(", ")}: `;
  const isStopped = scripts.some(({ Health }) => Health === "Stopped");
  const specificAdvice = ADVICE_BY_CODE[fault?.Code ?? "Unknown"];
  const advice = specificAdvice ?? (isStopped ? "" : DEFAULT_ADVICE);
  const nextRetryAt = scripts[0]?.NextRetryAt;
  const retryTime = nextRetryAt ? ` at ${formatTime(nextRetryAt)}` : "";
  return (
    <Alert role="status" color={fault ? "red" : "orange"} icon={<CircleAlert />}>
      <Text size="sm" fw={600}>
        {scriptPrefix + formatSentence(message)}
      </Text>
      {advice} The task keeps its place, and{" "}
      {isStopped ? "waits until you save it or start it again." : `tries again by itself${retryTime}.`}
      <Group gap="sm" mt={6}>
        {isStopped && (
          <Button variant="default" size="compact-xs" onClick={onRestart}>
            Start again
          </Button>
        )}
        <RecoveryActions task={task} />
      </Group>
    </Alert>
  );
}

/** Links to the editors of `task` and of its connection strings. */
function RecoveryActions({ task }: { task: LiveTask }) {
  const paths = usePaths();
  const connections = useQuery(buildConnectionsQuery(useDatabase())).data ?? [];
  const serviceConnections = connections.filter(
    ({ Type, UsedBy }) => Type !== "Queue" && UsedBy.some(({ Id }) => Id === task.TaskId),
  );
  const links = [];
  if (isEditableTaskType(task.TaskType)) links.push({ label: "Edit the task", to: paths.getTaskPath(task.TaskId) });
  links.push({
    label: serviceConnections.length === 0 ? "Edit the connection string" : "Edit Kafka’s connection string",
    to: paths.getConnectionsPath(task.ConnectionStringName),
  });
  for (const { Name } of serviceConnections.filter(findService)) {
    links.push({ label: `Edit “${Name}”`, to: paths.getConnectionsPath(Name) });
  }
  return links.map(({ label, to }) => (
    <Anchor key={to} component={Link} to={to} inherit underline="always">
      {label}
    </Anchor>
  ));
}

// One task in the task list: its state, metrics and actions, and its details when expanded.

import { Box, Group, Paper, Stack, Switch, Text, UnstyledButton } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { ChevronDown, ChevronRight, Pencil, Radio, RotateCcw, Trash2 } from "lucide-react";
import type { ReactNode } from "react";

import type { LiveTask } from "../api/status";
import { deleteTask, setTaskEnabled } from "../api/tasks";
import { useDatabase, usePaths } from "../paths";
import { formatCompact, formatDuration, formatQuantity } from "../text";
import { IconButton, IconLink } from "../ui/buttons";
import { useConfirm } from "../ui/confirm";
import { SplitPane } from "../ui/SplitPane";
import { ErrorAlert } from "../ui/states";
import { AclCommands } from "./AclCommands";
import { BackfillButton } from "./BackfillDialog";
import { Chart } from "./Chart";
import { FaultAlerts } from "./FaultAlerts";
import { HealthBadge } from "../ui/health";
import { getDeadLetterNoun, getTaskTypeInfo, isEditableTaskType } from "./taskTypes";
import { NODE_TAG, STATE_LABELS } from "./labels";
import { DeadLetterList } from "./DeadLetterList";
import { ScriptTable } from "./ScriptTable";
import { useConfirmReset } from "./useConfirmReset";

/** The width of the longest row of actions, so that the columns of all task types are aligned. */
const ACTIONS_WIDTH = 148;

interface Props {
  task: LiveTask;
  isExpanded: boolean;
  onToggle: () => void;
}

export function TaskBar({ task, isExpanded, onToggle }: Props) {
  const database = useDatabase();
  const enableMutation = useMutation({
    mutationFn: (enabled: boolean) => setTaskEnabled(database, task.TaskId, enabled),
  });
  const { ratePerSecond, deadLetterCount } = task.latestSample;
  const { title, icon: Icon, isKafkaConsumer, itemUnit } = getTaskTypeInfo(task);
  return (
    <Paper component="section" aria-label={task.Name}>
      <div className="task-bar">
        <UnstyledButton onClick={onToggle} aria-expanded={isExpanded}>
          <Group gap="xs" wrap="nowrap">
            {isExpanded ? <ChevronDown /> : <ChevronRight />}
            <Box miw={0}>
              <Text fw={600} truncate>
                {task.Name}
              </Text>
              <Group gap={5} c="dimmed" wrap="nowrap">
                <Icon style={{ width: 13, height: 13 }} />
                <Text size="xs" truncate>
                  {title} {isKafkaConsumer ? "from" : "to"} {task.ConnectionStringName}
                </Text>
              </Group>
            </Box>
          </Group>
        </UnstyledButton>
        <Metric name="State">
          <Switch
            label={STATE_LABELS[task.State]}
            checked={task.State !== "Disabled"}
            onChange={(event) => enableMutation.mutate(event.target.checked)}
          />
        </Metric>
        <Metric name="Node">{NODE_TAG}</Metric>
        <Metric name="Health">
          <HealthBadge health={task.Health} />
          {deadLetterCount > 0 && <Text size="xs">{formatCompact(deadLetterCount)} parked</Text>}
        </Metric>
        <Metric name="Rate">
          {formatCompact(ratePerSecond)} {itemUnit}s/s
        </Metric>
        <Metric name="Lag">{formatLag(task)}</Metric>
        <TaskActions task={task} />
      </div>
      <Stack gap="xs" px="sm" pb="sm" className="hidden-if-empty">
        <ErrorAlert error={enableMutation.error} />
        <FaultAlerts task={task} onRestart={() => enableMutation.mutate(true)} />
      </Stack>
      {isExpanded && <TaskDetails task={task} />}
    </Paper>
  );
}

/** An ETL task can have several pending changes of one document. */
const getPendingUnit = (task: LiveTask) => (task.TaskType === "QueueEtl" ? "change" : getTaskTypeInfo(task).itemUnit);

function formatLag(task: LiveTask): string {
  const { pendingCount, lagSeconds } = task.latestSample;
  if (pendingCount > 0) return `${formatQuantity(pendingCount, getPendingUnit(task))} · ${formatDuration(lagSeconds)}`;
  // The database counts the pending changes of an ETL task. For any other source, `pendingCount` includes only
  // what the task has discovered, so 0 is meaningful only while the task is reading.
  const isReading = task.Health === "Healthy" || task.Health === "Impaired";
  return task.TaskType === "QueueEtl" || isReading ? "Up to date" : "Unknown";
}

function Metric({ name, children }: { name: string; children: ReactNode }) {
  return (
    <div>
      <Text size="xs" c="dimmed" aria-hidden>
        {name}
      </Text>
      <Group role="group" aria-label={name} gap={6} fz="sm" mih={22} wrap="nowrap" style={{ whiteSpace: "nowrap" }}>
        {children}
      </Group>
    </div>
  );
}

function TaskActions({ task }: { task: LiveTask }) {
  const database = useDatabase();
  const paths = usePaths();
  const confirm = useConfirm();
  const confirmReset = useConfirmReset(task);
  const { itemNoun, retainedDataNote } = getTaskTypeInfo(task);
  const { pendingCount } = task.latestSample;
  const pendingNoun = task.TaskType === "QueueEtl" ? "waiting change" : `waiting ${itemNoun}`;
  const pendingWarning = pendingCount > 0 ? `${formatQuantity(pendingCount, pendingNoun)} will not be delivered. ` : "";
  const confirmDelete = () =>
    confirm({
      title: `Delete “${task.Name}”?`,
      consequence:
        "The task stops for good, and its definition, its progress and its list of " +
        `${getDeadLetterNoun(task.TaskType)}s are removed. ${pendingWarning}${retainedDataNote}`,
      confirmLabel: "Delete task",
      onConfirm: () => deleteTask(database, task.TaskId),
    });
  return (
    <Group gap={2} wrap="nowrap" justify="end" miw={ACTIONS_WIDTH}>
      {task.TaskType === "QueueEtl" && <BackfillButton task={task} />}
      <IconLink icon={Radio} label="Live tail" to={paths.getTailPath(task.TaskId)} />
      {isEditableTaskType(task.TaskType) && (
        <IconLink icon={Pencil} label="Edit task" to={paths.getTaskPath(task.TaskId)} />
      )}
      <IconButton icon={RotateCcw} label="Reset task" onClick={() => void confirmReset()} />
      <IconButton icon={Trash2} label="Delete task" onClick={confirmDelete} />
    </Group>
  );
}

function TaskDetails({ task }: { task: LiveTask }) {
  const { itemUnit } = getTaskTypeInfo(task);
  return (
    <>
      <SplitPane className="top-border" p="md">
        <Chart
          title="Throughput"
          unit={`${itemUnit}s/s`}
          history={task.history}
          metric="ratePerSecond"
          color="var(--accent)"
        />
        <Chart
          title="Lag"
          unit={`${getPendingUnit(task)}s waiting`}
          history={task.history}
          metric="pendingCount"
          color="var(--code-number)"
        />
      </SplitPane>
      <ScriptTable task={task} />
      {task.latestSample.deadLetterCount > 0 && <DeadLetterList task={task} />}
      <AclCommands taskId={task.TaskId} />
    </>
  );
}

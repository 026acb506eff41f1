// The table of a task's scripts, with their Kafka IDs, guarantees and counters.

import { Group, Table, Text } from "@mantine/core";
import { RotateCcw } from "lucide-react";

import type { LiveTask, ScriptStatus } from "../api/status";
import { formatByteSize, formatCount } from "../text";
import { CopyButton, IconButton } from "../ui/buttons";
import { ListTable } from "../ui/ListTable";
import { HealthBadge } from "../ui/health";
import { getTaskTypeInfo } from "./taskTypes";
import { GUARANTEE_LABELS } from "./labels";
import { useConfirmReset } from "./useConfirmReset";

/** A task without a script list has one row, which represents the task and has no name or reset button. */
function getVisibleColumns({ TaskType, Scripts }: LiveTask) {
  return {
    hasScriptList: TaskType === "QueueEtl" || TaskType === "QueueSink",
    hasRetention: TaskType === "QueueEtl",
    hasTier: Scripts.some(({ Tier }) => Tier),
  };
}

export function ScriptTable({ task }: { task: LiveTask }) {
  const { hasScriptList, hasTier, hasRetention } = getVisibleColumns(task);
  const { isKafkaConsumer, deliveredHeading } = getTaskTypeInfo(task);
  return (
    <div className="top-border">
      <ListTable
        minWidth={860}
        aria-label="Scripts"
        horizontalSpacing="md"
        layout="auto"
        headings={
          <>
            {hasScriptList && <Table.Th>Script</Table.Th>}
            <Table.Th>{isKafkaConsumer ? "Consumer group" : "Transactional ID"}</Table.Th>
            <Table.Th>Guarantee</Table.Th>
            {hasTier && <Table.Th>Tier</Table.Th>}
            {hasRetention && <Table.Th title="Replaced versions that the script has yet to read">Retained</Table.Th>}
            <Table.Th ta="right">{deliveredHeading}</Table.Th>
            {hasScriptList && <Table.Th w={60} aria-label="Actions" />}
          </>
        }
      >
        {task.Scripts.map((script) => (
          <ScriptRow key={script.Name} task={task} script={script} />
        ))}
      </ListTable>
    </div>
  );
}

function ScriptRow({ task, script }: { task: LiveTask; script: ScriptStatus }) {
  const confirmReset = useConfirmReset(task);
  const { hasScriptList, hasTier, hasRetention } = getVisibleColumns(task);
  const id = script.ConsumerGroup ?? script.TransactionalId;
  return (
    <Table.Tr>
      {hasScriptList && (
        <Table.Td>
          <Group gap="xs">
            {script.Name}
            <HealthBadge health={script.Health} />
          </Group>
        </Table.Td>
      )}
      <Table.Td>
        <Group gap={4} wrap="nowrap">
          <code className="mono">{id}</code>
          <CopyButton contentName={script.ConsumerGroup ? "the consumer group" : "the transactional ID"} text={id} />
        </Group>
      </Table.Td>
      <AnnotatedCell value={GUARANTEE_LABELS[script.Guarantee]} reason={script.GuaranteeReason} />
      {hasTier && <AnnotatedCell value={script.Tier ?? ""} reason={script.TierReason} />}
      {hasRetention && (
        <AnnotatedCell
          value={formatByteSize(script.RetainedBytes)}
          reason={script.RetainedBytes > 0 ? describeRetention(task) : null}
        />
      )}
      <Table.Td ta="right" title="Since the server started">
        {formatCount(script.MessagesPublished)}
      </Table.Td>
      {hasScriptList && (
        <Table.Td>
          <IconButton icon={RotateCcw} label={`Reset ${script.Name}`} onClick={() => void confirmReset(script)} />
        </Table.Td>
      )}
    </Table.Tr>
  );
}

function describeRetention({ Retention }: LiveTask): string {
  return `Database: ${formatByteSize(Retention.RetainedBytes)} of ${formatByteSize(Retention.MaxRetainedBytes)}`;
}

function AnnotatedCell({ value, reason }: { value: string; reason?: string | null }) {
  return (
    <Table.Td maw={240}>
      <Text size="sm" textWrap="nowrap">
        {value}
      </Text>
      <Text size="xs" c="dimmed">
        {reason}
      </Text>
    </Table.Td>
  );
}

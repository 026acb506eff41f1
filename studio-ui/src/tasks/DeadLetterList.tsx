// The paginated list of a task's dead letters, which the UI calls parked documents or records.

import { Alert, Anchor, Badge, Button, Group, Pagination, Stack, Table, Text, Title } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { TriangleAlert } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";

import type { LiveTask } from "../api/status";
import {
  buildDeadLettersQuery,
  buildDeadLetterSelection,
  discardDeadLetters,
  type DeadLetter,
  type TaskType,
} from "../api/tasks";
import { useDatabase, usePaths } from "../paths";
import { formatCount, formatDateTime, formatQuantity } from "../text";
import { useConfirm } from "../ui/confirm";
import { ListTable } from "../ui/ListTable";
import { QueryView, ErrorAlert } from "../ui/states";
import { getDeadLetterNoun } from "./taskTypes";
import { DeadLetterRecord } from "./DeadLetterRecord";
import { useDeadLetterRetry } from "./useDeadLetterRetry";

const PAGE_SIZE = 10;

const DOCUMENT_LABELS = {
  heading: "Document",
  advice: "These could not be published. Correct the script or the document, then retry.",
  discardWarning:
    "A dismissed change is never published. The document stays in the database, and its next change is " +
    "published as usual.",
};
const RECORD_LABELS = {
  heading: "Record",
  advice: "These could not be delivered, and are kept here with their bytes. Correct the task, then retry.",
  discardWarning: "A dismissed record is never delivered, and the bytes that are kept here are discarded for good.",
};
const LINE_LABELS = {
  ...RECORD_LABELS,
  advice: "A retry sends what a script or Kafka refused. A line that could not be read is only kept here, to download.",
};

const describeGapDiscard = (skippedCount: number) =>
  `This entry is the only report of up to ${formatQuantity(skippedCount, "skipped version")}, which cannot be published.`;

function getLabels(type: TaskType) {
  if (type === "QueueEtl") return DOCUMENT_LABELS;
  return type === "TextFiles" ? LINE_LABELS : RECORD_LABELS;
}

export function DeadLetterList({ task }: { task: LiveTask }) {
  const { TaskId: taskId, TaskType: type } = task;
  const deadLetterCount = task.latestSample.deadLetterCount;
  const { heading, advice, discardWarning } = getLabels(type);
  const title = `Parked ${heading.toLowerCase()}s`;
  const hasScriptColumn = task.Scripts.length > 1;
  const database = useDatabase();
  const confirm = useConfirm();
  const pageCount = Math.ceil(deadLetterCount / PAGE_SIZE);
  const [requestedPage, setRequestedPage] = useState(1);
  const page = Math.min(requestedPage, pageCount);
  const deadLetters = useQuery({
    ...buildDeadLettersQuery(database, taskId, (page - 1) * PAGE_SIZE, PAGE_SIZE),
    placeholderData: keepPreviousData,
  });
  const hasRetryableEntries = pageCount > 1 || deadLetters.data?.some(({ Gap }) => !Gap);
  const retry = useDeadLetterRetry(taskId);
  const confirmDiscard = (deadLetter?: DeadLetter) =>
    confirm({
      title: deadLetter
        ? `Dismiss “${deadLetter.DocumentId}”?`
        : `Dismiss ${formatQuantity(deadLetterCount, getDeadLetterNoun(type))}?`,
      consequence: deadLetter?.Gap ? describeGapDiscard(deadLetter.Gap.SkippedVersions) : discardWarning,
      confirmLabel: "Dismiss",
      onConfirm: () =>
        discardDeadLetters(database, taskId, buildDeadLetterSelection(deadLetter)).then(retry.clearResult),
    });

  return (
    <Stack component="section" aria-label={title} className="top-border" p="md" gap="xs">
      <Group gap="xs">
        <Title order={3}>{title}</Title>
        <Badge color="yellow">{formatCount(deadLetterCount)}</Badge>
        <Text size="xs" c="dimmed" flex="1 1 300px">
          {hasRetryableEntries && advice}
        </Text>
        <Button variant="default" disabled={!hasRetryableEntries} onClick={() => retry.retrySelection()}>
          Retry all
        </Button>
        <Button variant="default" onClick={() => confirmDiscard()}>
          Dismiss all
        </Button>
      </Group>
      <ErrorAlert error={retry.error} />
      {retry.skippedCount > 0 && (
        <Alert color="yellow" icon={<TriangleAlert />}>
          <Group justify="space-between" wrap="nowrap">
            Left {formatQuantity(retry.skippedCount, "superseded version")} parked, because a later change of the same
            document has been published.
            <Button variant="default" size="compact-xs" flex="none" onClick={retry.confirmRetrySuperseded}>
              Retry superseded
            </Button>
          </Group>
        </Alert>
      )}
      <QueryView query={deadLetters}>
        {(entries) => (
          <ListTable
            minWidth={760}
            headings={
              <>
                <Table.Th w="22%" pl={0}>
                  {heading}
                </Table.Th>
                {hasScriptColumn && <Table.Th w="12%">Script</Table.Th>}
                <Table.Th>Error</Table.Th>
                <Table.Th w={168}>Parked at</Table.Th>
                <Table.Th w={140} aria-label="Actions" />
              </>
            }
          >
            {entries.map((deadLetter) => (
              <DeadLetterRow
                key={`${deadLetter.Script}\n${deadLetter.DocumentId}\n${deadLetter.ChangeVector}`}
                deadLetter={deadLetter}
                hasScriptColumn={hasScriptColumn}
                onRetry={() => retry.retrySelection(deadLetter)}
                onDiscard={() => confirmDiscard(deadLetter)}
              />
            ))}
          </ListTable>
        )}
      </QueryView>
      <Pagination
        size="sm"
        total={pageCount}
        value={page}
        onChange={setRequestedPage}
        withControls={false}
        hideWithOnePage
      />
    </Stack>
  );
}

interface DeadLetterIdProps {
  deadLetter: DeadLetter;
  isOpen: boolean;
  onToggle: () => void;
}

/** The id of a record toggles its content, and the id of a document links to the document editor. */
function DeadLetterId({ deadLetter, isOpen, onToggle }: DeadLetterIdProps) {
  const paths = usePaths();
  const id = deadLetter.DocumentId;
  if (deadLetter.Record) {
    return (
      <Anchor component="button" inherit ta="left" aria-expanded={isOpen} onClick={onToggle}>
        {id}
      </Anchor>
    );
  }
  if (deadLetter.Gap) return id;
  if (deadLetter.Deleted) return `${id} (its deletion)`;
  return (
    <Anchor component={Link} to={paths.getDocumentPath(id)} inherit>
      {id}
    </Anchor>
  );
}

interface DeadLetterRowProps {
  deadLetter: DeadLetter;
  hasScriptColumn: boolean;
  onRetry: () => void;
  onDiscard: () => void;
}

function DeadLetterRow({ deadLetter, hasScriptColumn, onRetry, onDiscard }: DeadLetterRowProps) {
  const [isOpen, { toggle }] = useDisclosure();
  return (
    <>
      <Table.Tr bd={isOpen ? "none" : undefined}>
        <Table.Td className="mono" pl={0}>
          <DeadLetterId deadLetter={deadLetter} isOpen={isOpen} onToggle={toggle} />
          {deadLetter.Superseded && (
            <Badge
              color="gray"
              size="sm"
              ml="xs"
              ff="text"
              title={`Version ${deadLetter.ChangeVector}. A later change exists.`}
            >
              Superseded
            </Badge>
          )}
        </Table.Td>
        {hasScriptColumn && <Table.Td style={{ overflowWrap: "anywhere" }}>{deadLetter.Script}</Table.Td>}
        <Table.Td className="mono">{deadLetter.Error}</Table.Td>
        <Table.Td c="dimmed">{formatDateTime(deadLetter.ParkedAt)}</Table.Td>
        <Table.Td px={0}>
          <Group gap={4} justify="end" wrap="nowrap">
            {!deadLetter.Gap && (
              <Button variant="subtle" size="compact-xs" disabled={deadLetter.Retrying} onClick={onRetry}>
                {deadLetter.Retrying ? "Retrying" : "Retry"}
              </Button>
            )}
            <Button variant="subtle" size="compact-xs" color="gray" onClick={onDiscard}>
              Dismiss
            </Button>
          </Group>
        </Table.Td>
      </Table.Tr>
      {isOpen && deadLetter.Record && (
        <Table.Tr>
          <Table.Td colSpan={hasScriptColumn ? 5 : 4} px={0}>
            <DeadLetterRecord id={deadLetter.DocumentId} record={deadLetter.Record} />
          </Table.Td>
        </Table.Tr>
      )}
    </>
  );
}

// The form for the open script of an ETL or sink task, beside its dry run.

import { Button, Checkbox, Group, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { buildCollectionsQuery } from "../../api/databases";
import type { TaskOf, Transform } from "../../api/tasks";
import { useDatabase } from "../../paths";
import { RESET_DISCARD_WARNING } from "../../tasks/labels";
import { isSameName } from "../../text";
import { NamesInput } from "../../ui/NamesInput";
import { DocumentDryRunPanel } from "../dry-run/DocumentDryRunPanel";
import { RecordDryRunPanel } from "../dry-run/RecordDryRunPanel";
import { useDocumentDryRun, useRecentDocuments } from "../dry-run/useDocumentDryRun";
import { useRecordDryRun } from "../dry-run/useRecordDryRun";
import { isResetToBeginning, skipsBackfill, withScripts, type TaskWithScripts } from "./scriptDraft";
import { ScriptEditor, type EditorFeedback } from "./ScriptEditor";
import { ScriptPanes } from "./ScriptPanes";
import type { ScriptListState } from "./useScriptList";

const LABELS = {
  QueueEtl: {
    sourcesLabel: "Collections",
    placeholder: "Pick or type",
    renameEffect: "it gets a new transactional ID, and sends every document again",
    resetLabel: "Resend all documents from the beginning",
  },
  QueueSink: {
    sourcesLabel: "Topics",
    placeholder: "Type a topic",
    renameEffect: "it gets a new consumer group, and reads every message again",
    resetLabel: "Read all messages again from the beginning",
  },
};

const RENAME_EFFECT_WITHOUT_BACKFILL = "it gets a new transactional ID, and skips the changes that are waiting";

interface Props<T extends TaskWithScripts> {
  task: T;
  openScript: NonNullable<ScriptListState["openScript"]>;
  scripts: ScriptListState;
}

export function DocumentScriptForm(props: Props<TaskOf<"QueueEtl">>) {
  const { normalized } = props.openScript;
  const collectionStats = useQuery(buildCollectionsQuery(useDatabase())).data;
  const knownCollections = Object.keys(collectionStats?.Collections ?? {});
  const sourceCollections = normalized.ApplyToAllDocuments ? knownCollections : normalized.Collections;
  const recentDocuments = useRecentDocuments(sourceCollections);
  const dryRun = useDocumentDryRun(props.task, normalized, recentDocuments);
  return (
    <ScriptForm
      {...props}
      feedback={dryRun}
      knownCollections={knownCollections}
      dryRunPanel={<DocumentDryRunPanel dryRun={dryRun} recentDocuments={recentDocuments} />}
    />
  );
}

export function SinkScriptForm(props: Props<TaskOf<"QueueSink">>) {
  const { normalized } = props.openScript;
  // The server requires a topic, so a script without one is run with a placeholder.
  const topics = normalized.Collections.length > 0 ? normalized.Collections : ["test"];
  const dryRunScript = { ...normalized, Collections: topics };
  const dryRun = useRecordDryRun(withScripts(props.task, [dryRunScript]), normalized.Script);
  return <ScriptForm {...props} feedback={dryRun} dryRunPanel={<RecordDryRunPanel dryRun={dryRun} />} />;
}

interface FormProps extends Props<TaskWithScripts> {
  feedback: EditorFeedback;
  dryRunPanel: ReactNode;
  /** Collections to suggest. */
  knownCollections?: string[];
}

function ScriptForm({ task, openScript, scripts, feedback, dryRunPanel, knownCollections }: FormProps) {
  const { draft, normalized, defaultName, errors, index } = openScript;
  const { transform, savedName } = draft;
  const updateTransform = (changes: Partial<Transform>) =>
    scripts.updateOpenDraft({ ...draft, transform: { ...transform, ...changes } });
  const isRenamed = savedName !== undefined && !isSameName(savedName, normalized.Name);
  const labels = LABELS[task.TaskType];

  return (
    <ScriptPanes dryRunPanel={dryRunPanel}>
      <Group gap="sm" align="start" wrap="nowrap">
        <TextInput
          label="Script name"
          placeholder={defaultName}
          w={180}
          error={errors.name}
          value={transform.Name}
          onChange={(event) => updateTransform({ Name: event.target.value })}
        />
        <NamesInput
          caseSensitive={task.TaskType === "QueueSink"}
          label={labels.sourcesLabel}
          placeholder={transform.ApplyToAllDocuments ? "All" : labels.placeholder}
          flex={1}
          data={knownCollections}
          disabled={transform.ApplyToAllDocuments}
          error={errors.collections}
          value={normalized.Collections}
          onChange={(Collections) => updateTransform({ Collections })}
        />
      </Group>
      {isRenamed && (
        <Text size="xs" c="var(--code-number)">
          Under a new name it is a new script:{" "}
          {skipsBackfill(task) ? RENAME_EFFECT_WITHOUT_BACKFILL : labels.renameEffect}.
        </Text>
      )}
      <ScriptEditor
        type={task.TaskType}
        feedback={feedback}
        height={`calc(100vh - ${task.TaskId ? 470 : 536}px)`}
        error={errors.text}
        value={transform.Script}
        onChange={(Script) => updateTransform({ Script })}
      >
        {task.TaskType === "QueueEtl" && (
          <Checkbox
            label="Apply to all documents"
            checked={transform.ApplyToAllDocuments}
            onChange={(event) => updateTransform({ ApplyToAllDocuments: event.target.checked })}
          />
        )}
        <Checkbox
          label="Disabled"
          checked={transform.Disabled}
          onChange={(event) => updateTransform({ Disabled: event.target.checked })}
        />
      </ScriptEditor>
      <Group gap="xs">
        {savedName !== undefined && !isRenamed && (
          <Checkbox
            label={isResetToBeginning(transform) ? labels.resetLabel : "Restart at the script’s StartFrom position"}
            description={draft.shouldReset && task.TaskType === "QueueEtl" && RESET_DISCARD_WARNING}
            checked={draft.shouldReset}
            onChange={(event) => scripts.updateOpenDraft({ ...draft, shouldReset: event.target.checked })}
          />
        )}
        <Button variant="default" ml="auto" onClick={scripts.discardOpenDraft}>
          Cancel
        </Button>
        <Button variant="light" onClick={scripts.commitOpenDraft}>
          {index < scripts.drafts.length ? "Update script" : "Add script"}
        </Button>
      </Group>
    </ScriptPanes>
  );
}

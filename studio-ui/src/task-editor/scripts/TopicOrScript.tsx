// Selects whether a text-files or Kinesis task publishes to one topic or through a script.

import { Box, Group, Paper, SegmentedControl, Title } from "@mantine/core";
import { useState } from "react";

import type { TaskOf } from "../../api/tasks";
import { TASK_TYPE_INFO, type EditableTask } from "../../tasks/taskTypes";
import { preserveFormats } from "../settings/format";
import type { Setting } from "../settings/setting";
import { SettingsGrid, type FormBinding } from "../settings/SettingsGrid";
import { RecordDryRunPanel } from "../dry-run/RecordDryRunPanel";
import { useRecordDryRun } from "../dry-run/useRecordDryRun";
import { ScriptEditor } from "./ScriptEditor";
import { ScriptPanes } from "./ScriptPanes";

type SourceTask = TaskOf<"TextFiles" | "Kinesis">;

interface Props {
  task: SourceTask;
  /** The task as it was loaded. */
  initialTask: EditableTask;
  topic: Setting;
  binding: FormBinding;
}

export function TopicOrScript({ task, initialTask, topic, binding }: Props) {
  // `lastScript` is restored if the user switches back from a topic to a script.
  const [lastScript, setLastScript] = useState("");
  function selectMode(mode: string) {
    setLastScript(task.Script ?? "");
    const initialScript = `loadTo(${JSON.stringify(task.Topic || "events")}, this);`;
    const Script = mode === "script" ? lastScript || initialScript : null;
    // Without an explicit format, a script outputs JSON and a topic receives raw records. The effective formats are
    // preserved only if one is explicit or the stored task has a topic.
    const hasChosenFormat = task.Format.Input !== null || task.Format.Output !== null;
    const hasStoredTopic = "Topic" in initialTask && initialTask.Topic !== "";
    const Format = hasChosenFormat || hasStoredTopic ? preserveFormats(task, { ...task, Script }) : task.Format;
    binding.onChange({ Script, Format });
  }
  return (
    <Paper component="section" aria-label="Publishing">
      <Group px="md" py="xs" gap="md">
        <Title order={2}>Publish each {TASK_TYPE_INFO[task.TaskType].itemNoun}</Title>
        <SegmentedControl
          size="xs"
          data={[
            { value: "topic", label: "To one topic" },
            { value: "script", label: "Through a script" },
          ]}
          value={task.Script === null ? "topic" : "script"}
          onChange={selectMode}
        />
      </Group>
      {task.Script === null ? (
        <Box px="md" pb="md">
          <SettingsGrid settings={[topic]} {...binding} />
        </Box>
      ) : (
        <ScriptWithDryRun task={task} script={task.Script} binding={binding} />
      )}
    </Paper>
  );
}

function ScriptWithDryRun({ task, script, binding }: { task: SourceTask; script: string; binding: FormBinding }) {
  const dryRun = useRecordDryRun(task, script);
  return (
    <ScriptPanes dryRunPanel={<RecordDryRunPanel dryRun={dryRun} />}>
      <ScriptEditor
        type={task.TaskType}
        feedback={dryRun}
        height={300}
        error={binding.errors.Script?.message}
        value={script}
        onChange={(Script) => binding.onChange({ Script })}
      />
    </ScriptPanes>
  );
}

// The settings that all task types share, and the collapsible Advanced and Format sections.

import { Alert, Button, Group, Paper, Select, Stack, TextInput } from "@mantine/core";
import { useDidUpdate } from "@mantine/hooks";
import { ChevronDown, ChevronRight, TriangleAlert } from "lucide-react";
import { useState } from "react";

import { ConnectionPicker } from "../connections/ConnectionPicker";
import { TASK_TYPE_INFO, type EditableTask } from "../tasks/taskTypes";
import { NODE_TAG } from "../tasks/labels";
import { DEFAULT_FORMATS } from "./settings/defaults";
import type { Setting } from "./settings/setting";
import { SettingsGrid, type FormBinding } from "./settings/SettingsGrid";
import { TopicOptions } from "./TopicOptions";
import type { TaskDraft } from "./useTaskDraft";

/**
 * The section is initially open if `isInUse` is set or a setting differs from its default. It also opens to show an
 * error.
 */
function useCollapsibleSection(settings: Setting[], { values, defaults, errors }: FormBinding, isInUse = false) {
  const isCustomized = settings.some(({ key }) => (values[key] ?? defaults[key]) !== defaults[key]);
  const [isOpen, setOpen] = useState(isInUse || isCustomized);
  // A control outside the section may change one of its settings.
  useDidUpdate(() => {
    if (isCustomized) setOpen(true);
  }, [isCustomized]);
  if (!isOpen && settings.some(({ key }) => errors[key])) setOpen(true);
  return { isOpen, onToggle: () => setOpen(!isOpen) };
}

function SectionToggle({ label, isOpen, onToggle }: { label: string } & ReturnType<typeof useCollapsibleSection>) {
  return (
    <Button
      variant="subtle"
      color="gray"
      size="compact-xs"
      leftSection={isOpen ? <ChevronDown /> : <ChevronRight />}
      aria-expanded={isOpen}
      onClick={onToggle}
    >
      {label}
    </Button>
  );
}

const isLatestState = (task: EditableTask) => task.TaskType === "QueueEtl" && task.Changes === "LatestState";

interface Props {
  draft: TaskDraft;
  binding: FormBinding;
  initialTask: EditableTask;
}

export function TaskSettings({ draft: { task, form, formatSettings }, binding, initialTask }: Props) {
  const { errors, onChange } = binding;
  const formatBinding: FormBinding = {
    values: task.Format,
    defaults: DEFAULT_FORMATS,
    errors,
    onChange: (changes) => onChange({ Format: { ...task.Format, ...changes } }),
  };
  const hasTopicOptions = task.TaskType === "QueueEtl" && task.Queues.length > 0;
  const advancedSection = useCollapsibleSection(form.advanced, binding, hasTopicOptions);
  const formatSection = useCollapsibleSection(formatSettings, formatBinding);
  const mergesVersionsOnSave = task.TaskId !== 0 && isLatestState(task) && !isLatestState(initialTask);
  const { defaultNamePrefix } = TASK_TYPE_INFO[task.TaskType];
  const defaultName = task.ConnectionStringName && `${defaultNamePrefix} ${task.ConnectionStringName}`;
  return (
    <Paper p="md" pb="xs">
      <Stack gap="xs">
        <Group gap="sm" align="start">
          <TextInput
            label="Task name"
            placeholder={initialTask.Name || defaultName || "Optional"}
            flex="1 1 200px"
            error={errors.Name?.message}
            value={task.Name}
            onChange={(event) => onChange({ Name: event.target.value })}
          />
          <Select
            label="State"
            w={110}
            data={["Enabled", "Disabled"]}
            value={task.Disabled ? "Disabled" : "Enabled"}
            onChange={(state) => onChange({ Disabled: state === "Disabled" })}
          />
          <Select
            label="Responsible node"
            w={140}
            data={[{ value: NODE_TAG, label: `${NODE_TAG} (this server)` }]}
            value={NODE_TAG}
          />
          <ConnectionPicker
            type="Queue"
            label="Kafka connection string"
            flex="1 1 420px"
            error={errors.ConnectionStringName?.message}
            value={task.ConnectionStringName}
            onChange={(name) => onChange({ ConnectionStringName: name ?? "" })}
          />
        </Group>
        <Group gap="xs">
          {form.advanced.length > 0 && <SectionToggle label="Advanced" {...advancedSection} />}
          <SectionToggle label="Format" {...formatSection} />
        </Group>
        {advancedSection.isOpen && (
          <Stack component="section" aria-label="Advanced" className="top-border" gap="sm" pt="xs" pb={6}>
            {task.TaskType === "QueueEtl" && (
              <TopicOptions queues={task.Queues} onChange={(Queues) => onChange({ Queues })} />
            )}
            <SettingsGrid settings={form.advanced} {...binding} />
          </Stack>
        )}
        {mergesVersionsOnSave && (
          <Alert color="orange" icon={<TriangleAlert />} mb={6}>
            Saving merges the changes that are waiting, so their intermediate versions are <b>never published</b>.
          </Alert>
        )}
        {formatSection.isOpen && (
          <Stack component="section" aria-label="Format" className="top-border" pt="xs" pb={6}>
            <SettingsGrid settings={formatSettings} {...formatBinding} />
          </Stack>
        )}
      </Stack>
    </Paper>
  );
}

// The editor's state of a task, except for its script list.

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { ApiError } from "../api/client";
import { buildConnectionsQuery } from "../api/connections";
import { useDatabase } from "../paths";
import type { EditableTask } from "../tasks/taskTypes";
import { formatSentence } from "../text";
import { DEFAULT_FORMATS, DEFAULT_TASKS } from "./settings/defaults";
import { buildFormatSettings } from "./settings/format";
import { buildTaskForm, CONNECTION_REQUIRED_MESSAGE, listSettings } from "./settings/forms";
import {
  normalizeValues,
  validateValues,
  type Setting,
  type SettingErrors,
  type SettingValues,
} from "./settings/setting";

/** Returns the key of the visible input for `settingPath`, which is a key of the task or `Format.<key>`. */
function findInvalidSetting(settingPath: string, settings: Setting[], formatSettings: Setting[]): string | undefined {
  if (settingPath === "Name") return settingPath;
  const setting =
    settings.find(({ key }) => key === settingPath) ??
    formatSettings.find(({ key }) => `Format.${key}` === settingPath);
  return setting?.hidden ? undefined : setting?.key;
}

export function useTaskDraft(initialTask: EditableTask) {
  const connections = useQuery(buildConnectionsQuery(useDatabase()));
  const [editedTask, setEditedTask] = useState(initialTask);
  const kafkaConnections = connections.data?.filter(({ Type }) => Type === "Queue") ?? [];
  const defaultConnectionName = kafkaConnections.length === 1 ? kafkaConnections[0]?.Name : undefined;
  const task: EditableTask = {
    ...editedTask,
    ConnectionStringName: editedTask.ConnectionStringName || defaultConnectionName || "",
  };

  const form = buildTaskForm(task);
  const settings = listSettings(form);
  const formatSettings = buildFormatSettings(task);
  const defaults = DEFAULT_TASKS[task.TaskType];
  const normalizedTask: EditableTask = {
    ...normalizeValues(settings, task, initialTask, defaults),
    Name: task.Name === initialTask.Name ? task.Name : task.Name.trim() || initialTask.Name,
    Format: normalizeValues(formatSettings, task.Format, initialTask.Format, DEFAULT_FORMATS),
  };
  if (normalizedTask.TaskType === "QueueEtl") {
    const queues = normalizedTask.Queues.map((queue) => ({ ...queue, Name: queue.Name.trim() }));
    normalizedTask.Queues = queues.filter((queue) => queue.Name || queue.DeleteProcessedDocuments);
  }

  const validationErrors: SettingErrors = {
    ...validateValues(settings, task),
    ...validateValues(formatSettings, task.Format),
  };
  if (!task.ConnectionStringName) validationErrors.ConnectionStringName = { message: CONNECTION_REQUIRED_MESSAGE };
  if ("Script" in task && task.Script?.trim() === "") {
    validationErrors.Script = { message: "Write a script, or publish to one topic." };
  }

  /** Returns `error` under the key of its setting, or undefined if it does not concern a visible setting. */
  function toSettingErrors(error: Error | null): SettingErrors | undefined {
    if (!(error instanceof ApiError) || error.setting === undefined) return undefined;
    const key = findInvalidSetting(error.setting, settings, formatSettings);
    if (key === undefined) return undefined;
    return { [key]: { message: formatSentence(error.message), line: error.line } };
  }

  return {
    task,
    /** `task` as it is sent to the server. */
    normalizedTask,
    form,
    formatSettings,
    defaults,
    validationErrors,
    hasUnsavedChanges: JSON.stringify(editedTask) !== JSON.stringify(initialTask),
    connectionsError: connections.error,
    updateTask: (changes: SettingValues) => setEditedTask((previousTask) => ({ ...previousTask, ...changes })),
    toSettingErrors,
  };
}

export type TaskDraft = ReturnType<typeof useTaskDraft>;

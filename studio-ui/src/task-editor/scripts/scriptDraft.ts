// The editor's state of one script: its conversion from and to a task, its defaults and its validation.

import type { TaskOf, TaskType, Transform } from "../../api/tasks";
import type { EditableTask } from "../../tasks/taskTypes";
import { isSameName } from "../../text";

export interface ScriptDraft {
  transform: Transform;
  /** The script's name on the server. Undefined for a new script. */
  savedName?: string;
  /** Whether saving the task resets this script. */
  shouldReset: boolean;
}

export type TaskWithScripts = TaskOf<"QueueEtl" | "QueueSink">;

export const hasScriptList = (task: EditableTask): task is TaskWithScripts => "Transforms" in task || "Scripts" in task;

/** Returns the scripts of `task`. Those of a sink are converted to `Transform`, with `Queues` as `Collections`. */
export function getScripts(task: EditableTask): Transform[] {
  if (task.TaskType === "QueueEtl") return task.Transforms;
  if (task.TaskType !== "QueueSink") return [];
  return task.Scripts.map(({ Queues, ...otherMembers }) => ({
    ...createScriptDraft(Queues).transform,
    ...otherMembers,
  }));
}

/** The inverse of `getScripts`. */
export function withScripts(task: EditableTask, scripts: Transform[]): EditableTask {
  if (task.TaskType === "QueueEtl") return { ...task, Transforms: scripts };
  if (task.TaskType !== "QueueSink") return task;
  const Scripts = scripts.map(({ Collections, ApplyToAllDocuments, DocumentIdPostfix, ...otherMembers }) => ({
    StartFrom: null,
    ...otherMembers,
    Queues: Collections,
  }));
  return { ...task, Scripts };
}

/** Whether a script that is new to `task` skips the existing documents. */
export const skipsBackfill = (task: TaskWithScripts) => task.TaskType === "QueueEtl" && task.StartFrom === "Now";

/** Whether a reset restarts `script` at the beginning. A sink's script restarts at its `StartFrom`. */
export const isResetToBeginning = (script: Transform) =>
  !("StartFrom" in script) || script.StartFrom === null || script.StartFrom === "Beginning";

export function createScriptDraft(Collections: string[] = [], Script = ""): ScriptDraft {
  const transform = {
    Name: "",
    Script,
    Collections,
    ApplyToAllDocuments: false,
    Disabled: false,
    DocumentIdPostfix: null,
  };
  return { transform, shouldReset: false };
}

export const toSavedDraft = (transform: Transform): ScriptDraft => ({
  transform,
  savedName: transform.Name,
  shouldReset: false,
});

/** Names an unnamed script. The studio does this, not the server, so that a dry run shows the final `ce_source`. */
export function generateScriptName(usedNames: string[]): string {
  for (let suffix = 1; ; suffix++) {
    const candidate = `Script_${suffix}`;
    if (!usedNames.some((name) => isSameName(name, candidate))) return candidate;
  }
}

/** A stable identity, so that the editor's completions are not rebuilt on each render. */
const NO_COLLECTIONS: string[] = [];

/** Returns `draft` as it is sent to the server. */
export function normalizeDraft(draft: ScriptDraft, defaultName: string): ScriptDraft {
  const { Name, Collections, ApplyToAllDocuments } = draft.transform;
  const transform = {
    ...draft.transform,
    Name: Name.trim() ? Name : defaultName,
    Collections: ApplyToAllDocuments ? NO_COLLECTIONS : Collections,
  };
  return { ...draft, transform };
}

/** The server identifies scripts by name, so a `draft` that reuses another's name would inherit its progress. */
export function needsReset(draft: ScriptDraft, savedScripts: Transform[]): boolean {
  const name = draft.transform.Name;
  const hasNewName = !isSameName(draft.savedName ?? "", name);
  const reusesSavedName = hasNewName && savedScripts.some((script) => isSameName(script.Name, name));
  return draft.shouldReset || reusesSavedName;
}

export interface ScriptErrors {
  name?: string;
  collections?: string;
  text?: string;
}

export function validateScript(type: TaskType, script: Transform, otherNames: string[]): ScriptErrors {
  const { Name, Collections, ApplyToAllDocuments, Script } = script;
  const errors: ScriptErrors = {};
  if (otherNames.some((otherName) => isSameName(otherName, Name))) errors.name = "Another script has this name.";
  if (Collections.length === 0 && !ApplyToAllDocuments) {
    errors.collections = type === "QueueSink" ? "Type at least one topic." : "Pick or type at least one collection.";
  }
  if (Script.trim() === "") errors.text = "Write a script.";
  return errors;
}

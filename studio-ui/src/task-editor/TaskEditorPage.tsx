// The page that creates or edits a task.

import { Button, Paper, Stack, Title } from "@mantine/core";
import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import { Link, useNavigate, useParams, useSearchParams } from "react-router";

import { buildStatusQuery } from "../api/status";
import { saveTask, buildTaskQuery } from "../api/tasks";
import { SAMPLE_COLLECTION, SAMPLE_SCRIPT } from "../databases/sampleData";
import { useDatabase, usePaths } from "../paths";
import { NotFound } from "../shell/ErrorPages";
import { isEditableTask, isEditableTaskType, type EditableTask } from "../tasks/taskTypes";
import { NavigationGuard, BYPASS_GUARD } from "../ui/NavigationGuard";
import { Page } from "../ui/Page";
import { SaveButton } from "../ui/SaveButton";
import { QueryView, ErrorAlert, scrollIntoView } from "../ui/states";
import { TaskTypePicker } from "./TaskTypePicker";
import {
  hasScriptList,
  createScriptDraft,
  getScripts,
  needsReset,
  withScripts,
  type ScriptDraft,
} from "./scripts/scriptDraft";
import { ScriptList } from "./scripts/ScriptList";
import { TopicOrScript } from "./scripts/TopicOrScript";
import { useScriptList } from "./scripts/useScriptList";
import { DEFAULT_TASKS } from "./settings/defaults";
import { SettingsGrid, type FormBinding } from "./settings/SettingsGrid";
import { TaskSettings } from "./TaskSettings";
import { useTaskDraft } from "./useTaskDraft";

export function TaskEditorPage() {
  const { taskId } = useParams();
  const [searchParams] = useSearchParams();
  if (taskId) return <StoredTaskEditor key={taskId} id={taskId} />;
  const type = searchParams.get("type") ?? "QueueEtl";
  if (!isEditableTaskType(type)) return <NotFound resourceDescription={`kind of task “${type}”`} />;
  return <TaskEditor key={type} initialTask={DEFAULT_TASKS[type]} />;
}

function StoredTaskEditor({ id }: { id: string }) {
  // The task is fetched once. If it were deleted concurrently, a refetch would unmount the editor and lose its changes.
  const taskQuery = useQuery({ ...buildTaskQuery(useDatabase(), Number(id)), staleTime: "static" });
  return (
    <Stack gap="sm">
      <QueryView query={taskQuery}>
        {(task) => {
          if (!task) return <NotFound resourceDescription={`task with the id ${id}`} />;
          const type: string = task.TaskType;
          if (!isEditableTask(task))
            return <NotFound resourceDescription={`editor for a task of the type “${type}”`} />;
          return <TaskEditor initialTask={task} />;
        }}
      </QueryView>
    </Stack>
  );
}

function TaskEditor({ initialTask }: { initialTask: EditableTask }) {
  const database = useDatabase();
  const paths = usePaths();
  const navigate = useNavigate();
  const queryClient = useQueryClient();
  const [searchParams] = useSearchParams();
  const [isSubmitted, setIsSubmitted] = useState(false);
  const draft = useTaskDraft(initialTask);
  const { task, normalizedTask, form } = draft;
  const firstDraft = searchParams.has("sample")
    ? createScriptDraft([SAMPLE_COLLECTION], SAMPLE_SCRIPT)
    : createScriptDraft();
  const savedScripts = getScripts(initialTask);
  const scripts = useScriptList(
    initialTask.TaskType,
    savedScripts,
    hasScriptList(initialTask) ? firstDraft : undefined,
  );

  const saveMutation = useMutation({
    mutationFn: (scriptDrafts: ScriptDraft[]) => {
      if (hasScriptList(normalizedTask) && scriptDrafts.length === 0)
        throw new Error("a task needs at least one script");
      const draftsToReset = scriptDrafts.filter((scriptDraft) => needsReset(scriptDraft, savedScripts));
      const resetScriptNames = draftsToReset.map(({ transform }) => transform.Name);
      const transforms = scriptDrafts.map(({ transform }) => transform);
      return saveTask(database, withScripts(normalizedTask, transforms), resetScriptNames);
    },
    onSuccess: async ({ TaskId }) => {
      await queryClient.refetchQueries(buildStatusQuery(database));
      await navigate(paths.getTasksPath(TaskId), BYPASS_GUARD);
    },
  });

  function submitTask() {
    setIsSubmitted(true);
    const scriptDrafts = scripts.collectDrafts();
    if (scriptDrafts && Object.keys(draft.validationErrors).length === 0) saveMutation.mutate(scriptDrafts);
  }

  // An error about a visible setting is shown at that setting, and any other error at the top of the page.
  const serverErrors = draft.toSettingErrors(saveMutation.error);
  const unassignedError = serverErrors ? null : saveMutation.error;
  const pageError = unassignedError ?? draft.connectionsError;
  const binding: FormBinding = {
    values: task,
    defaults: draft.defaults,
    errors: { ...serverErrors, ...(isSubmitted && draft.validationErrors) },
    onChange: (changes) => {
      if (serverErrors) saveMutation.reset();
      draft.updateTask(changes);
    },
  };

  const actions = (
    <>
      <Button component={Link} to={paths.getTasksPath()} variant="default">
        Cancel
      </Button>
      <SaveButton loading={saveMutation.isPending} onClick={submitTask}>
        Save task
      </SaveButton>
    </>
  );
  return (
    <Page
      title={initialTask.Name || "New task"}
      parent={{ title: "Ongoing Tasks", to: paths.getTasksPath() }}
      actions={actions}
    >
      {initialTask.TaskId === 0 && <TaskTypePicker currentType={initialTask.TaskType} />}
      {pageError && (
        <div ref={scrollIntoView}>
          <ErrorAlert error={pageError} />
        </div>
      )}
      <TaskSettings draft={draft} binding={binding} initialTask={initialTask} />
      {form.sections.map(({ title, settings }) => (
        <Paper key={title} component="section" aria-label={title} p="md" pt="sm">
          <Title order={2} mb="xs">
            {title}
          </Title>
          <SettingsGrid settings={settings} {...binding} />
        </Paper>
      ))}
      {form.topic && "Script" in normalizedTask && (
        <TopicOrScript task={normalizedTask} initialTask={initialTask} topic={form.topic} binding={binding} />
      )}
      {hasScriptList(normalizedTask) && <ScriptList task={normalizedTask} scripts={scripts} />}
      <NavigationGuard hasUnsavedChanges={scripts.hasUnsavedChanges || draft.hasUnsavedChanges} />
    </Page>
  );
}

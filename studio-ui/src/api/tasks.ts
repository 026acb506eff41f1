// Requests for tasks, their dry runs, their backfills, their ACLs and their dead letters.

import { queryOptions } from "@tanstack/react-query";

import { splitChildren, findMember, parseMembers, serializeMembers, unquoteValue } from "../json";
import { api, readBody, type Schemas } from "./client";

export type Task = Schemas["Task"];
export type TaskType = Schemas["TaskType"];
export type TaskOf<Type extends TaskType> = Extract<Task, { TaskType: Type }>;
export type Formats = Schemas["Formats"];
export type Transform = Schemas["Transform"];

/** `openapi-fetch` widens the tuples of a response to arrays, which affects `Headers`. */
export type DeadLetter = Omit<Schemas["ParkedDocument"], "Record"> & {
  Record?: (Omit<Schemas["ParkedRecord"], "Headers"> & { Headers: string[][] }) | null;
};

const DEAD_LETTER_POLL_MILLISECONDS = 1000;

const buildTaskParams = (database: string, taskId: number) => ({
  params: { path: { database }, query: { key: taskId } },
});

export const buildTaskQuery = (database: string, id: number) =>
  queryOptions({
    queryKey: ["task", database, id],
    queryFn: async () => {
      const tasks = await readBody(api.GET("/databases/{database}/etl/tasks", { params: { path: { database } } }));
      return tasks.Results.find((task) => task.TaskId === id) ?? null;
    },
    // The editor must not start from a stale copy.
    gcTime: 0,
  });

/** Creates or updates `task`, and resets the scripts named in `resetScriptNames`. */
export const saveTask = (database: string, task: Task, resetScriptNames: string[]) =>
  readBody(
    api.PUT("/databases/{database}/admin/etl", {
      params: { path: { database }, query: { id: task.TaskId || undefined, reset: resetScriptNames } },
      body: task,
    }),
  );

export const setTaskEnabled = (database: string, taskId: number, enabled: boolean) =>
  api.POST("/databases/{database}/admin/tasks/state", {
    params: { path: { database }, query: { key: taskId, disable: !enabled } },
  });

export const resetTask = (database: string, taskId: number, transformationName?: string) =>
  api.POST("/databases/{database}/admin/etl/reset", {
    params: { path: { database }, query: { key: taskId, transformationName } },
  });

export const deleteTask = (database: string, taskId: number) =>
  api.DELETE("/databases/{database}/admin/tasks", buildTaskParams(database, taskId));

export const checkTask = (database: string, taskId: number) =>
  readBody(api.POST("/databases/{database}/admin/etl/test", buildTaskParams(database, taskId)));

export const backfillTask = (database: string, taskId: number, body: Schemas["BackfillRequest"]) =>
  readBody(api.POST("/databases/{database}/admin/etl/backfill", { ...buildTaskParams(database, taskId), body }));

/** `previousJson` must be valid JSON. It is sent as text, so that its numbers keep every digit. */
export type DocumentDryRunRequest = Omit<Schemas["ScriptTest"], "Previous"> & { previousJson: string };

export function dryRunDocument(
  database: string,
  { previousJson, ...body }: DocumentDryRunRequest,
  signal: AbortSignal,
) {
  const bodyJson = serializeMembers([...parseMembers(JSON.stringify(body)), ["Previous", previousJson]]);
  const request = {
    params: { path: { database } },
    body: { ...body, Previous: null },
    bodySerializer: () => bodyJson,
    signal,
  };
  return readBody(api.POST("/databases/{database}/admin/etl/queue/test", request));
}

const getMemberJson = (objectJson: string, name: string) => findMember(parseMembers(objectJson), name) ?? "null";

/** The documents in `puts` are returned as text, so that their numbers keep every digit. */
export async function dryRunRecord(database: string, body: Schemas["RecordTest"], signal: AbortSignal) {
  const request = { params: { path: { database } }, body, parseAs: "text", signal } as const;
  const replyJson = await readBody(api.POST("/databases/{database}/admin/queue-sink/test", request));
  const { Actions, ...otherMembers } = JSON.parse(replyJson) as Schemas["RecordTestResult"];
  const actionsJson = getMemberJson(replyJson, "Actions");
  const puts = splitChildren(getMemberJson(actionsJson, "PutDocument")).map((putJson) => ({
    id: unquoteValue(getMemberJson(putJson, "Id")),
    json: getMemberJson(putJson, "Data"),
  }));
  return { ...otherMembers, puts, deletions: Actions.DeleteDocument };
}

export const buildAclsQuery = (database: string, taskId: number, principal: string, commandConfig?: string) =>
  queryOptions({
    queryKey: ["acls", database, taskId, principal, commandConfig],
    queryFn: () =>
      readBody(
        api.GET("/databases/{database}/admin/etl/acls", {
          params: { path: { database }, query: { key: taskId, principal, commandConfig } },
        }),
      ),
  });

/**
 * Lists the topics that a task names. They are read from its ACL grants, whose resources are the same for any
 * principal.
 */
export const buildTopicsQuery = (database: string, taskId: number) =>
  queryOptions({
    ...buildAclsQuery(database, taskId, "User:*"),
    select: ({ Grants }) => {
      const topicGrants = Grants.filter((grant) => grant.ResourceType === "Topic");
      return [...new Set(topicGrants.map((grant) => grant.ResourceName))];
    },
  });

export const buildDeadLettersQuery = (database: string, taskId: number, start: number, pageSize: number) =>
  queryOptions({
    queryKey: ["dead letters", database, taskId, start, pageSize],
    queryFn: async () => {
      const params = { path: { database }, query: { key: taskId, start, pageSize } };
      const reply = await readBody(api.GET("/databases/{database}/etl/parked", { params }));
      return reply.Results;
    },
    refetchInterval: DEAD_LETTER_POLL_MILLISECONDS,
  });

export type DeadLetterSelection = Schemas["ParkedSelection"];

/** Selects `deadLetter`, or all dead letters of the task if `deadLetter` is undefined. */
export const buildDeadLetterSelection = (deadLetter?: DeadLetter): DeadLetterSelection => ({
  Script: deadLetter?.Script ?? null,
  DocumentIds: deadLetter ? [deadLetter.DocumentId] : null,
  // One document can have several parked versions. A record has no change vector.
  ChangeVectors: deadLetter?.ChangeVector ? [deadLetter.ChangeVector] : null,
  ParkedUntil: null,
  IncludeSuperseded: false,
});

export const retryDeadLetters = (database: string, taskId: number, body: DeadLetterSelection) =>
  readBody(api.POST("/databases/{database}/admin/etl/parked/retry", { ...buildTaskParams(database, taskId), body }));

export const discardDeadLetters = (database: string, taskId: number, body: DeadLetterSelection) =>
  api.POST("/databases/{database}/admin/etl/parked/dismiss", { ...buildTaskParams(database, taskId), body });

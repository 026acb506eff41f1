// The state of a script's dry run on a record that the user enters.

import { useMemo, useState } from "react";

import type { Schemas } from "../../api/client";
import { dryRunRecord } from "../../api/tasks";
import { buildFieldTree } from "../../editor/fields";
import { createScriptLanguage } from "../../editor/scriptLanguage";
import { parseMembers, findSyntaxError, type Member } from "../../json";
import type { EditableTask } from "../../tasks/taskTypes";
import type { KeyValuePair } from "../../ui/KeyValueRows";
import { getInputFormat } from "../settings/format";
import { readDryRunResult, useDryRun } from "./useDryRun";

const SAMPLE_JSON = '{ "Customer": "north", "Total": 42.50 }';
const SAMPLE_LINE = "north,42.50";
/** The members of `this` for the input format `Bytes`. */
const BYTES_MEMBERS: Member[] = [
  ["Text", '""'],
  ["Base64", '""'],
];

interface RecordInput {
  /** If undefined, a sample in the task's input format is used. */
  value?: string;
  key: string;
  headers: KeyValuePair[];
  isTombstone: boolean;
}

const sendRequest = (database: string, request: Schemas["RecordTest"], signal: AbortSignal) =>
  readDryRunResult(dryRunRecord(database, request, signal));

function parseMembersIfObject(text: string): Member[] {
  const isJsonObject = text.trimStart().startsWith("{") && findSyntaxError(text) === undefined;
  return isJsonObject ? parseMembers(text) : [];
}

/** Returns the key that `line` would have as the first line of a file: the file's URL and the line's end offset. */
function buildLineKey(line: string): string {
  const endOffset = new Blob([line, "\n"]).size;
  return `file:///test.txt-${endOffset}`;
}

/** Runs `script`, the only script of `task`, on the entered record whenever either changes. */
export function useRecordDryRun(task: EditableTask, script: string) {
  const [recordInput, setRecordInput] = useState<RecordInput>({ key: "1", headers: [], isTombstone: false });
  const type = task.TaskType;
  const inputFormat = getInputFormat(task);
  const sampleValue = type === "TextFiles" && inputFormat === "Bytes" ? SAMPLE_LINE : SAMPLE_JSON;
  const value = recordInput.value ?? sampleValue;
  const request = {
    Configuration: task,
    Message: recordInput.isTombstone ? null : value,
    Key: type === "TextFiles" ? buildLineKey(value) : recordInput.key || null,
    Headers: Object.fromEntries(recordInput.headers.filter(([name]) => name)),
  };
  const resultQuery = useDryRun(script.trim() ? request : null, sendRequest);
  const language = useMemo(() => {
    const role = type === "QueueSink" ? "records to documents" : "records to Kafka";
    const members = inputFormat === "Bytes" ? BYTES_MEMBERS : parseMembersIfObject(value);
    return createScriptLanguage(role, buildFieldTree(members));
  }, [type, inputFormat, value]);
  return {
    type,
    inputFormat,
    record: { ...recordInput, value },
    updateRecord: (changes: Partial<RecordInput>) => setRecordInput({ ...recordInput, ...changes }),
    resultQuery,
    language,
    diagnostic: resultQuery.data?.diagnostic,
  };
}

export type RecordDryRun = ReturnType<typeof useRecordDryRun>;

// Derives completions from the script API's type declarations, so that the two stay consistent.

import type { Completion } from "@codemirror/autocomplete";

import declarations from "../../../crates/script/docflume.d.ts?raw";

const GLOBAL_PATTERN = /(?:\/\*\* (.*) \*\/\n)?declare (?:function|const) (\w+)(?:<.*?>)?(\(.*\))?/g;
const MEMBER_PATTERN = /(?:\/\*\* (.*) \*\/\s+)?(\w+)(?:<.*?>)?(\(.*\))?\??:.*/g;
const BLOCK_PATTERN = /(?:const|interface) (\w+):? \{(.*?)(?:\n| )\};?\n/gs;

/** Returns a completion for each name that `pattern` matches in `source`. Of overloads, only the first is kept. */
function parseCompletions(source: string, pattern: RegExp): Completion[] {
  const completionsByLabel = new Map<string, Completion>();
  for (const [, info, label = "", detail] of source.matchAll(pattern)) {
    if (!completionsByLabel.has(label)) completionsByLabel.set(label, { label, detail, info });
  }
  return [...completionsByLabel.values()];
}

const GLOBALS = parseCompletions(declarations, GLOBAL_PATTERN);

/** The input and the output of a script, which determine the globals that it can use. */
export type ScriptRole = "documents to Kafka" | "records to Kafka" | "records to documents";

const UNAVAILABLE_GLOBALS: Record<ScriptRole, string[]> = {
  "documents to Kafka": ["put", "del", "getMessage"],
  "records to Kafka": ["put", "del", "getPrevious", "getChange"],
  "records to documents": ["loadTo", "tombstoneTo", "getPrevious", "getChange"],
};

export const isGlobal = (name: string) => GLOBALS.some(({ label }) => label === name);

export const listGlobals = (role: ScriptRole) =>
  GLOBALS.filter(({ label }) => !UNAVAILABLE_GLOBALS[role].includes(label));

/** Returns the members of the global object or interface `name`. */
export function listMembers(name: string): Completion[] {
  for (const [, blockName, blockBody = ""] of declarations.matchAll(BLOCK_PATTERN)) {
    if (blockName === name) return parseCompletions(blockBody, MEMBER_PATTERN);
  }
  return [];
}

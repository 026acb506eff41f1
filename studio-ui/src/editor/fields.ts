// Collects the field names of sample documents, for completion.

import { splitChildren, parseMembers, type Member } from "../json";

/** Nested field names. The fields of all elements of an array are merged under `ARRAY_ELEMENT_KEY`. */
export type FieldTree = Map<string, FieldTree>;

export const ARRAY_ELEMENT_KEY = "[]";

const MAX_DEPTH = 6;
const MAX_SAMPLED_ELEMENTS = 10;

/** Merges the names of `members` and of their descendants into `tree`, and returns `tree`. */
export function buildFieldTree(members: Member[], tree: FieldTree = new Map(), depth = 0): FieldTree {
  for (const [name, json] of members) {
    const subtree: FieldTree = tree.get(name) ?? new Map();
    tree.set(name, subtree);
    if (depth < MAX_DEPTH) buildFieldTree(listChildMembers(json), subtree, depth + 1);
  }
  return tree;
}

function listChildMembers(json: string): Member[] {
  if (json.startsWith("{")) return parseMembers(json);
  if (!json.startsWith("[")) return [];
  const elements = splitChildren(json).slice(0, MAX_SAMPLED_ELEMENTS);
  return elements.map((element) => [ARRAY_ELEMENT_KEY, element]);
}

/** Returns the fields of the elements of every array in `tree`, at any depth. */
export function collectElementFields(tree: FieldTree): FieldTree {
  const entries: [string, FieldTree][] = [];
  for (const [name, subtree] of tree) {
    if (name === ARRAY_ELEMENT_KEY) entries.push(...subtree);
    entries.push(...collectElementFields(subtree));
  }
  return new Map(entries);
}

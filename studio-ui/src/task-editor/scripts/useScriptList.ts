// The editor's state of a task's scripts, of which at most one is open.

import { useState } from "react";

import type { TaskType, Transform } from "../../api/tasks";
import {
  generateScriptName,
  normalizeDraft,
  createScriptDraft,
  toSavedDraft,
  validateScript,
  type ScriptDraft,
} from "./scriptDraft";

interface OpenScript {
  /** The index in `drafts`, or `drafts.length` for a script that is being added. */
  index: number;
  draft: ScriptDraft;
  /** Errors are shown only after an attempt to commit `draft`. */
  isSubmitted?: boolean;
}

const isJsonEqual = (left: unknown, right: unknown) => JSON.stringify(left) === JSON.stringify(right);

/** `firstDraft` is opened if `savedScripts` is empty. It is undefined for a task type without a script list. */
export function useScriptList(type: TaskType, savedScripts: Transform[], firstDraft?: ScriptDraft) {
  const savedDrafts = savedScripts.map(toSavedDraft);
  const [drafts, setDrafts] = useState(savedDrafts);
  const [openScript, setOpenScript] = useState<OpenScript | undefined>(
    firstDraft && { index: 0, draft: drafts[0] ?? firstDraft },
  );

  const otherNames = drafts.filter((_, index) => index !== openScript?.index).map(({ transform }) => transform.Name);
  const savedNames = savedScripts.map(({ Name }) => Name);
  const defaultName = openScript?.draft.savedName ?? generateScriptName([...otherNames, ...savedNames]);
  const normalizedDraft = openScript && normalizeDraft(openScript.draft, defaultName);
  const errors = normalizedDraft ? validateScript(type, normalizedDraft.transform, otherNames) : {};
  const isOpenDraftChanged =
    openScript !== undefined && !isJsonEqual(openScript.draft, drafts[openScript.index] ?? createScriptDraft());

  /**
   * Returns `drafts` with the open draft applied. If that has errors, shows them and returns undefined.
   * An unchanged open draft, such as a blank new script, is applied only if `includeUnchanged` is set.
   */
  function collectDrafts(includeUnchanged = drafts.length === 0): ScriptDraft[] | undefined {
    if (!openScript || !normalizedDraft) return drafts;
    if (!isOpenDraftChanged && !includeUnchanged) return drafts;
    if (Object.keys(errors).length === 0) return drafts.toSpliced(openScript.index, 1, normalizedDraft);
    setOpenScript({ ...openScript, isSubmitted: true });
    return undefined;
  }

  /** Commits the open draft unless it has errors, and then opens the script that `selectNext` returns. */
  function commitAndOpen(selectNext: (drafts: ScriptDraft[]) => OpenScript | undefined, includeUnchanged?: boolean) {
    const committedDrafts = collectDrafts(includeUnchanged);
    if (!committedDrafts) return;
    setDrafts(committedDrafts);
    setOpenScript(selectNext(committedDrafts));
  }

  function removeScript(index: number) {
    setDrafts(drafts.toSpliced(index, 1));
    if (openScript === undefined) return;
    if (index === openScript.index) setOpenScript(undefined);
    if (index < openScript.index) setOpenScript({ ...openScript, index: openScript.index - 1 });
  }

  function describeOpenScript() {
    if (!openScript || !normalizedDraft) return undefined;
    const visibleErrors = openScript.isSubmitted ? errors : {};
    return { ...openScript, normalized: normalizedDraft.transform, defaultName, errors: visibleErrors };
  }

  return {
    drafts,
    openScript: describeOpenScript(),
    hasUnsavedChanges: isOpenDraftChanged || !isJsonEqual(drafts, savedDrafts),
    /** The scripts of `savedScripts` that saving the task would remove. */
    removedScripts: savedScripts.filter(({ Name }) => !drafts.some(({ savedName }) => savedName === Name)),
    collectDrafts,
    updateOpenDraft: (draft: ScriptDraft) => setOpenScript(openScript && { ...openScript, draft }),
    commitOpenDraft: () => commitAndOpen(() => undefined, true),
    discardOpenDraft: () => setOpenScript(undefined),
    addScript: () => commitAndOpen((committed) => ({ index: committed.length, draft: createScriptDraft() })),
    editScript: (index: number) => commitAndOpen((committed) => committed[index] && { index, draft: committed[index] }),
    removeScript,
  };
}

export type ScriptListState = ReturnType<typeof useScriptList>;

// The CodeMirror language of scripts: JavaScript with completions.

import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { javascript, javascriptLanguage } from "@codemirror/lang-javascript";
import { syntaxTree } from "@codemirror/language";
import type { Extension } from "@codemirror/state";

import { ARRAY_ELEMENT_KEY, collectElementFields, type FieldTree } from "./fields";
import { listGlobals, isGlobal, listMembers, type ScriptRole } from "./scriptApi";

const IDENTIFIER_PATTERN = /^[\p{L}_$][\p{L}\d_$]*$/u;
const TRAILING_WORD_PATTERN = /[\p{L}\d_$]*$/u;
/** Captures the expression before a trailing dot, such as `this.Lines[0]`. */
const RECEIVER_PATTERN = /([\p{L}\d_$]+(?:\??\.[\p{L}\d_$]+|\[[^\]]*\])*)\??\.$/u;
/** Captures the name of a function that is called without arguments before a trailing dot. */
const CALL_RECEIVER_PATTERN = /(?<![\p{L}\d_$.])(\w+)\(\)\??\.$/u;
/** Captures a variable, and the name of the function whose result is assigned to it. */
const RESULT_VARIABLE_PATTERN = /([\p{L}\d_$]+)\s*=\s*(getMessage|getChange|getPrevious)\(\)(?![.?[])/gu;
const NON_CODE_NODES = ["String", "TemplateString", "RegExp", "LineComment", "BlockComment"];

/** A `name` that is not an identifier is inserted in bracket notation, which replaces the preceding dot. */
function buildFieldCompletion(name: string): Completion {
  if (IDENTIFIER_PATTERN.test(name)) return { label: name };
  const insert = `[${JSON.stringify(name)}]`;
  return {
    label: name,
    apply: (view, _completion, from, to) => {
      const dotPosition = from - 1;
      view.dispatch({ changes: { from: dotPosition, to, insert }, selection: { anchor: dotPosition + insert.length } });
    },
  };
}

function completeMemberAccess(receiver: string, fields: FieldTree): Completion[] {
  const dottedPath = receiver.replace(/\[[^\]]*\]/g, `.${ARRAY_ELEMENT_KEY}`);
  const [root = "", ...path] = dottedPath.split(/\??\./);
  if (isGlobal(root)) return listMembers(root);
  const isBuiltIn = root in globalThis && /^[A-Z]/.test(root);
  if (isBuiltIn) return [];
  // Any other variable is assumed to hold an array element, as in `for (const line of this.Lines)`.
  let subtree: FieldTree | undefined = root === "this" ? fields : collectElementFields(fields);
  for (const name of path) subtree = subtree?.get(name);
  const names = [...(subtree?.keys() ?? [])];
  return names.map((name) => buildFieldCompletion(name === ARRAY_ELEMENT_KEY ? "length" : name));
}

/** Whether `pos` is at a property name in the `attributes` argument of `loadTo…` or `tombstoneTo…`. */
function isAttributeName({ state, pos }: CompletionContext): boolean {
  const node = syntaxTree(state).resolveInner(pos, -1);
  const object = node.name === "PropertyDefinition" ? node.parent?.parent : node;
  if (object?.name !== "ObjectExpression") return false;
  const argumentList = object.parent;
  if (argumentList?.name !== "ArgList" || !argumentList.prevSibling) return false;
  const callee = argumentList.prevSibling;
  const match = /^(loadTo|tombstoneTo)(.*)/.exec(state.sliceDoc(callee.from, callee.to));
  if (!match) return false;

  const [, functionPrefix, topicSuffix] = match;
  const topicArgumentCount = topicSuffix === "" ? 1 : 0;
  const valueArgumentCount = functionPrefix === "loadTo" ? 1 : 0;
  const argumentIndex = argumentList.getChildren(",").filter((comma) => comma.from < object.from).length;
  return argumentIndex === topicArgumentCount + valueArgumentCount;
}

function findAssignedFunction(source: string, variable: string | undefined): string | undefined {
  const assignments = [...source.matchAll(RESULT_VARIABLE_PATTERN)];
  return assignments.find(([, variableName]) => variableName === variable)?.[2];
}

function buildTopicCompletions(topics: string[]): Completion[] {
  const completions = topics.flatMap((topic) => [
    { label: `loadTo${topic}`, detail: "(message, attributes?)", info: `Publishes to the topic ${topic}.` },
    { label: `tombstoneTo${topic}`, detail: "(attributes?)", info: `Publishes a null value to the topic ${topic}.` },
  ]);
  return completions.filter(({ label }) => IDENTIFIER_PATTERN.test(label));
}

/** Completes the script API for `role`, `fields` as members of `this`, and `loadTo<Topic>` for each of `topics`. */
export function createScriptLanguage(role: ScriptRole, fields: FieldTree, topics: string[] = []): Extension {
  const globalCompletions = [...buildTopicCompletions(topics), ...listGlobals(role)];

  function findCompletions(context: CompletionContext): CompletionResult | null {
    const { state, pos, explicit } = context;
    if (NON_CODE_NODES.includes(syntaxTree(state).resolveInner(pos, -1).name)) return null;
    const lineStart = state.doc.lineAt(pos).from;
    const textBeforeWord = state.sliceDoc(lineStart, pos).replace(TRAILING_WORD_PATTERN, "");
    const from = lineStart + textBeforeWord.length;
    const receiver = RECEIVER_PATTERN.exec(textBeforeWord)?.[1];
    const calledFunction =
      CALL_RECEIVER_PATTERN.exec(textBeforeWord)?.[1] ?? findAssignedFunction(state.doc.toString(), receiver);
    if (calledFunction === "getMessage") return { from, options: listMembers("DocflumeMessage") };
    if (calledFunction === "getChange") return { from, options: listMembers("DocflumeChange") };
    if (calledFunction === "getPrevious") return { from, options: completeMemberAccess("this", fields) };
    if (receiver) {
      const isNumberLiteral = /^\d/.test(receiver);
      return isNumberLiteral ? null : { from, options: completeMemberAccess(receiver, fields) };
    }
    if (textBeforeWord.endsWith(".") || (from === pos && !explicit)) return null;
    return { from, options: isAttributeName(context) ? listMembers("MessageAttributes") : globalCompletions };
  }

  return [javascript(), javascriptLanguage.data.of({ autocomplete: findCompletions })];
}

// A CodeMirror editor as a controlled React component.

import { autocompletion, closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, indentOnInput } from "@codemirror/language";
import { setDiagnostics, type Diagnostic as LintDiagnostic } from "@codemirror/lint";
import { Compartment, type EditorState, type Extension } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder as createPlaceholder } from "@codemirror/view";
import { useEffect, useEffectEvent, useRef } from "react";

import { appearance } from "./appearance";

/** An error to underline. `line` and `column` are 1-based. */
export interface Diagnostic {
  message: string;
  line: number;
  /** If undefined, the whole line is underlined. */
  column?: number;
}

interface Props {
  label: string;
  value: string;
  onChange: (value: string) => void;
  /** Must keep its identity between renders. */
  language: Extension;
  /** Pixels, or a CSS length, to which `MIN_HEIGHT_PIXELS` applies. */
  height: string | number;
  placeholder?: string;
  diagnostic?: Diagnostic;
}

const MIN_HEIGHT_PIXELS = 200;

const languageCompartment = new Compartment();

// Tab is not bound, so that it moves the focus out of the editor.
const BASE_EXTENSIONS = [
  lineNumbers(),
  history(),
  indentOnInput(),
  bracketMatching(),
  closeBrackets(),
  autocompletion({ icons: false }),
  keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap]),
  appearance,
  languageCompartment.of([]),
];

/** The range covers the word at `line` and `column`, or one character if no word is there. */
function toLintDiagnostic(state: EditorState, { message, line, column }: Diagnostic): LintDiagnostic {
  const documentLine = state.doc.line(Math.min(Math.max(line, 1), state.doc.lines));
  if (column === undefined) return { from: documentLine.from, to: documentLine.to, message, severity: "error" };
  const from = Math.max(documentLine.from, Math.min(documentLine.from + column - 1, documentLine.to - 1));
  const to = Math.min(documentLine.to, Math.max(from + 1, state.wordAt(from)?.to ?? 0));
  return { from, to, message, severity: "error" };
}

export function CodeEditor({ label, value, onChange, language, height, placeholder = "", diagnostic }: Props) {
  const parentRef = useRef<HTMLDivElement>(null);
  const viewRef = useRef<EditorView>(null);
  const notifyChange = useEffectEvent((text: string) => {
    if (text !== value) onChange(text);
  });
  const getInitialText = useEffectEvent(() => value);

  useEffect(() => {
    const editorView = new EditorView({
      parent: parentRef.current ?? undefined,
      doc: getInitialText(),
      extensions: [
        BASE_EXTENSIONS,
        placeholder ? createPlaceholder(placeholder) : [],
        EditorView.contentAttributes.of({ "aria-label": label }),
        EditorView.updateListener.of((update) => {
          if (update.docChanged) notifyChange(update.state.doc.toString());
        }),
      ],
    });
    viewRef.current = editorView;
    return () => editorView.destroy();
  }, [label, placeholder]);

  useEffect(
    () => viewRef.current?.dispatch({ effects: languageCompartment.reconfigure(language) }),
    [label, placeholder, language],
  );

  useEffect(() => {
    const doc = viewRef.current?.state.doc;
    // CodeMirror normalizes line endings, so a `value` that differs only in them is not a change.
    if (doc && doc.toString() !== value.replace(/\r\n?/g, "\n")) {
      viewRef.current?.dispatch({ changes: { from: 0, to: doc.length, insert: value } });
    }
  }, [value]);

  useEffect(() => {
    const editorView = viewRef.current;
    if (!editorView) return;
    const lintDiagnostics = diagnostic ? [toLintDiagnostic(editorView.state, diagnostic)] : [];
    editorView.dispatch(setDiagnostics(editorView.state, lintDiagnostics));
  }, [diagnostic]);

  return (
    <div ref={parentRef} style={{ height, minHeight: typeof height === "string" ? MIN_HEIGHT_PIXELS : undefined }} />
  );
}

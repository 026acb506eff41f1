// The theme and syntax colors of the code editor.

import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const MONOSPACE = "var(--mantine-font-family-monospace)";

// The colors are CSS variables, so one theme serves both color schemes.
const editorTheme = EditorView.theme({
  "&": { height: "100%", fontSize: "12.5px", borderRadius: "inherit" },
  "&.cm-focused": { outline: "1px solid var(--accent)" },
  ".cm-scroller": { fontFamily: MONOSPACE, fontVariantLigatures: "none", lineHeight: "1.6" },
  ".cm-content": { padding: "8px 0", caretColor: "var(--mantine-color-text)" },
  ".cm-gutters": { background: "var(--mantine-color-body)", color: "var(--mantine-color-dimmed)", border: "none" },
  ".cm-lineNumbers .cm-gutterElement": { padding: "0 8px 0 12px" },
  ".cm-placeholder": { color: "var(--mantine-color-placeholder)" },
  ".cm-tooltip": {
    background: "var(--mantine-color-body)",
    border: "var(--line)",
    boxShadow: "var(--mantine-shadow-md)",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: MONOSPACE, maxWidth: "480px" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "3px 8px" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--mantine-primary-color-filled)" },
  ".cm-completionDetail": { fontStyle: "normal", opacity: "0.7" },
  ".cm-lintRange-error": { backgroundColor: "var(--mantine-color-red-light)" },
});

const highlightStyle = HighlightStyle.define([
  { tag: [tags.keyword, tags.self], color: "var(--code-keyword)" },
  { tag: [tags.string, tags.regexp], color: "var(--code-string)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--code-number)" },
  { tag: [tags.propertyName, tags.function(tags.variableName)], color: "var(--code-name)" },
  { tag: tags.comment, color: "var(--mantine-color-dimmed)" },
]);

export const appearance = [editorTheme, syntaxHighlighting(highlightStyle)];

// Syntax highlighting for KCQL.

import { StreamLanguage } from "@codemirror/language";

const KEYWORDS = ["INSERT", "INTO", "SELECT", "AS", "FROM", "IGNORE", "TTL"];

/** Only tokenizes. Syntax errors are reported by the server. */
export const kcql = StreamLanguage.define({
  token(stream) {
    if (stream.match(/^`[^`]*`?/)) return "string";
    if (stream.match(/^\d+\b(?![-.])/)) return "number";
    if (stream.match(/^[\p{L}\d_@.-]+/u)) return KEYWORDS.includes(stream.current().toUpperCase()) ? "keyword" : null;
    stream.next();
    return null;
  },
});

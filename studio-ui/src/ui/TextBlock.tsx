// Shows a copyable text, with syntax highlighting if it is JSON.

import { Fragment, type ReactNode } from "react";

import { indentJson, findSyntaxError, tokenizeJson } from "../json";
import { formatCount } from "../text";
import { Copyable } from "./Copyable";

const MAX_DISPLAYED_CHARACTERS = 20_000;

/** If `text` is JSON, it is indented and highlighted unless `verbatim` is set. */
export function TextBlock({ contentName, text, verbatim }: { contentName: string; text: string; verbatim?: boolean }) {
  const truncatedCharacterCount = text.length - MAX_DISPLAYED_CHARACTERS;
  const isPlain = verbatim || truncatedCharacterCount > 0 || findSyntaxError(text) !== undefined;
  return (
    <Copyable contentName={contentName} text={text}>
      <pre className="mono">
        {isPlain ? text.slice(0, MAX_DISPLAYED_CHARACTERS) : highlightJson(indentJson(text))}
        {truncatedCharacterCount > 0 && `\n… and ${formatCount(truncatedCharacterCount)} more characters`}
      </pre>
    </Copyable>
  );
}

/** Returns the CSS color of `token`, or undefined for punctuation. `true`, `false` and `null` count as numbers. */
function getTokenColor(token: string, nextCharacter: string | undefined): string | undefined {
  if (token.startsWith('"')) return nextCharacter === ":" ? "var(--code-name)" : "var(--code-string)";
  return /\w/.test(token) ? "var(--code-number)" : undefined;
}

function highlightJson(json: string): ReactNode[] {
  const nodes: ReactNode[] = [];
  let tokenEnd = 0;
  for (const { 0: token, index } of tokenizeJson(json)) {
    const whitespace = json.slice(tokenEnd, index);
    tokenEnd = index + token.length;
    const color = getTokenColor(token, json[tokenEnd]);
    nodes.push(
      <Fragment key={index}>
        {whitespace}
        {color ? <span style={{ color }}>{token}</span> : token}
      </Fragment>,
    );
  }
  return nodes;
}

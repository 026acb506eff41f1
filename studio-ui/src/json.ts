// Splits and formats valid JSON as text. `JSON.parse` would round 9007199254740993, and turn 1.10 into 1.1.

const TOKEN_PATTERN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;

export type Member = [name: string, json: string];

const isOpeningBracket = (token?: string) => token === "{" || token === "[";
const isClosingBracket = (token?: string) => token === "}" || token === "]";

export const tokenizeJson = (json: string) => json.matchAll(TOKEN_PATTERN);

/** Returns the text of each element of an array, or the names and values of an object alternately. */
export function splitChildren(json: string): string[] {
  const children: string[] = [];
  let depth = 0;
  let start = 0;
  for (const { 0: token, index } of tokenizeJson(json)) {
    if (isClosingBracket(token)) depth--;
    if (depth === 1 && token !== "," && token !== ":") {
      if (!isClosingBracket(token)) start = index;
      if (!isOpeningBracket(token)) children.push(json.slice(start, index + token.length));
    }
    if (isOpeningBracket(token)) depth++;
  }
  return children;
}

export function parseMembers(objectJson: string): Member[] {
  const children = splitChildren(objectJson);
  const members: Member[] = [];
  for (let index = 0; index < children.length; index += 2) {
    const [nameJson = "", valueJson = "null"] = children.slice(index, index + 2);
    members.push([unquoteValue(nameJson), valueJson]);
  }
  return members;
}

export function findMember(members: Member[], name: string): string | undefined {
  return members.find(([candidate]) => candidate === name)?.[1];
}

export function serializeMembers(members: Member[]): string {
  const memberTexts = members.map(([name, json]) => `${JSON.stringify(name)}:${json}`);
  return `{${memberTexts.join(",")}}`;
}

/** Returns the content of `json` if it is a string, and otherwise `json` itself. */
export function unquoteValue(json: string): string {
  return json.startsWith('"') ? (JSON.parse(json) as string) : json;
}

export function indentJson(json: string): string {
  let output = "";
  let depth = 0;
  let previousToken: string | undefined;
  for (const [token] of tokenizeJson(json)) {
    if (isClosingBracket(token)) depth = Math.max(0, depth - 1);
    const isFirstInContainer = isOpeningBracket(previousToken);
    const startsLine = isClosingBracket(token) ? !isFirstInContainer : isFirstInContainer || previousToken === ",";
    if (startsLine) output += `\n${"  ".repeat(depth)}`;
    output += token === ":" ? ": " : token;
    if (isOpeningBracket(token)) depth++;
    previousToken = token;
  }
  return output;
}

/** Returns the message of the syntax error in `text`, or undefined if `text` is valid JSON. */
export function findSyntaxError(text: string): string | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    return (error as SyntaxError).message;
  }
}

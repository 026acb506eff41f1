// Decodes and formats binary values.

const UTF8_DECODER = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const BYTES_PER_LINE = 8;

export type Bytes = Uint8Array<ArrayBuffer>;

export const decodeBase64 = (base64: string): Bytes =>
  Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/** Returns the number of bytes that `base64` encodes, without decoding it. */
export const getDecodedSize = (base64: string) => Math.floor((base64.replace(/=+$/, "").length * 3) / 4);

/** Returns undefined if `bytes` is not UTF-8 or contains NUL, as Avro and UTF-16 that are valid UTF-8 usually do. */
export function decodeText(bytes: Bytes): string | undefined {
  try {
    return bytes.includes(0) ? undefined : UTF8_DECODER.decode(bytes);
  } catch {
    return undefined;
  }
}

const formatHex = (value: number, digitCount: number) => value.toString(16).padStart(digitCount, "0");
const toPrintableCharacter = (byte: number) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : ".");

/** Each line has an offset, `BYTES_PER_LINE` bytes in hexadecimal, and those bytes as printable ASCII. */
export function formatHexDump(bytes: Bytes): string {
  const lines = [];
  for (let offset = 0; offset < bytes.length; offset += BYTES_PER_LINE) {
    const lineBytes = [...bytes.subarray(offset, offset + BYTES_PER_LINE)];
    const hexColumn = lineBytes.map((byte) => formatHex(byte, 2)).join(" ");
    const asciiColumn = lineBytes.map(toPrintableCharacter).join("");
    lines.push(`${formatHex(offset, 4)}  ${hexColumn.padEnd(BYTES_PER_LINE * 3)} ${asciiColumn}`);
  }
  return lines.join("\n");
}

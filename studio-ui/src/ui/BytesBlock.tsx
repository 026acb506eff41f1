// Shows a binary or text value, with a download button.

import { Button, Text } from "@mantine/core";
import { Download } from "lucide-react";
import { useMemo } from "react";

import { decodeBase64, formatHexDump, decodeText, type Bytes } from "../bytes";
import { formatQuantity } from "../text";
import { Copyable } from "./Copyable";
import { TextBlock } from "./TextBlock";

const MAX_DISPLAYED_BYTES = 1024;
const MAX_FILE_NAME_LENGTH = 100;

function downloadBytes(fileName: string, bytes: Bytes) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  link.download = fileName.replace(/[^\w.-]+/g, "-").slice(-MAX_FILE_NAME_LENGTH);
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Shows the bytes of `base64` as text if they are UTF-8, and otherwise as a hex dump. `fileName` has no extension. */
export function BytesBlock({ fileName, base64 }: { fileName: string; base64: string }) {
  const bytes = useMemo(() => decodeBase64(base64), [base64]);
  const text = useMemo(() => decodeText(bytes), [bytes]);
  const isBinary = text === undefined;
  const truncatedByteCount = bytes.length - MAX_DISPLAYED_BYTES;
  return (
    <>
      {isBinary ? (
        <Copyable contentName="the value in Base64" text={base64}>
          <pre className="mono hex-dump">
            {formatHexDump(bytes.subarray(0, MAX_DISPLAYED_BYTES))}
            {truncatedByteCount > 0 && `\n… and ${formatQuantity(truncatedByteCount, "more byte")}`}
          </pre>
        </Copyable>
      ) : (
        <TextBlock contentName="the value" text={text} verbatim />
      )}
      <Text size="xs" c="dimmed" ff="text" mt={4}>
        {isBinary ? "Binary" : "UTF-8 text"}, {formatQuantity(bytes.length, "byte")}
        <Button
          variant="subtle"
          size="compact-xs"
          ml="xs"
          leftSection={<Download />}
          onClick={() => downloadBytes(`${fileName}.${isBinary ? "bin" : "txt"}`, bytes)}
        >
          Download
        </Button>
      </Text>
    </>
  );
}

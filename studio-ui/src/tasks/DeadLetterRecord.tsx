// Shows the key, headers and value of a record that is a dead letter.

import { Stack } from "@mantine/core";

import type { DeadLetter } from "../api/tasks";
import { decodeBase64, decodeText } from "../bytes";
import { BytesBlock } from "../ui/BytesBlock";
import { HeaderLines, RecordField } from "../ui/KafkaRecord";

function formatKey(base64: string): string {
  return decodeText(decodeBase64(base64)) ?? `${base64} (Base64)`;
}

export function DeadLetterRecord({ id, record }: { id: string; record: NonNullable<DeadLetter["Record"]> }) {
  const { KeyBase64: key, ValueBase64: value } = record;
  return (
    <Stack gap={8} component="article" aria-label={`Record ${id}`}>
      <RecordField name="Key">{key == null ? "null" : formatKey(key)}</RecordField>
      <HeaderLines headers={record.Headers} />
      <RecordField name="Value">{value == null ? "null" : <BytesBlock fileName={id} base64={value} />}</RecordField>
    </Stack>
  );
}

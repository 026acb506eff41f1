// Shows the topic, key, headers and value of a Kafka record.

import { Box, Group, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";

import { TextBlock } from "./TextBlock";

export const TOMBSTONE_LABEL = "null (a tombstone)";

interface Props {
  topic: string;
  recordKey?: string | null;
  headers: string[][];
  /** Null for a tombstone. */
  value?: string | null;
  /** Rendered instead of `value`. */
  children?: ReactNode;
}

export function KafkaRecord({ topic, recordKey, headers, value, children }: Props) {
  return (
    <Stack gap={8} component="article" aria-label={`Record for ${topic}`}>
      <RecordField name="Topic">{topic}</RecordField>
      <RecordField name="Key">{recordKey ?? "null"}</RecordField>
      <HeaderLines headers={headers} />
      <RecordField name="Value">
        {children || (value == null ? TOMBSTONE_LABEL : <TextBlock contentName="the value as sent" text={value} />)}
      </RecordField>
    </Stack>
  );
}

export function HeaderLines({ headers }: { headers: string[][] }) {
  return (
    <RecordField name="Headers">
      {headers.map(([name, text], index) => (
        <div key={index}>
          <span style={{ color: "var(--code-name)" }}>{name}</span>: {text}
        </div>
      ))}
      {headers.length === 0 && "none"}
    </RecordField>
  );
}

export function RecordField({ name, children }: { name: string; children: ReactNode }) {
  return (
    <Group gap="xs" wrap="nowrap" align="baseline">
      <Text size="xs" c="dimmed" w={54} flex="none">
        {name}
      </Text>
      <Box className="mono" flex={1} miw={0}>
        {children}
      </Box>
    </Group>
  );
}

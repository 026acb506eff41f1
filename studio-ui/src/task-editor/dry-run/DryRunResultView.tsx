// Shows the error, the debug output and the effects of a dry run.

import { Alert, Box, Stack, Text } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert } from "lucide-react";
import type { ReactNode } from "react";

import { formatCount } from "../../text";
import { KafkaRecord, RecordField } from "../../ui/KafkaRecord";
import { QueryView } from "../../ui/states";
import { TextBlock } from "../../ui/TextBlock";
import type { DryRunResult } from "./useDryRun";

const MAX_DISPLAYED_EFFECTS = 50;

export function Hint({ children }: { children: string }) {
  return (
    <Text size="sm" c="dimmed">
      {children}
    </Text>
  );
}

/** Renders each record that the script would publish, and each document that it would store or delete. */
function renderEffects({ Summary = [], puts = [], deletions = [] }: DryRunResult): ReactNode[] {
  const records = Summary.flatMap(({ QueueName, Messages }) => Messages.map((message) => ({ QueueName, ...message })));
  return [
    ...records.map(({ QueueName, Key, Headers, Body }, index) => (
      <KafkaRecord key={index} topic={QueueName} recordKey={Key} headers={Headers} value={Body} />
    )),
    ...puts.map(({ id, json }, index) => (
      <Stack key={`put ${index}`} component="article" aria-label={`Stores ${id}`} gap={8}>
        <RecordField name="Stores">{id}</RecordField>
        <RecordField name="As">
          <TextBlock contentName="the document" text={json} />
        </RecordField>
      </Stack>
    )),
    ...deletions.map((id, index) => (
      <article key={`deletion ${index}`} aria-label={`Deletes ${id}`}>
        <RecordField name="Deletes">{id}</RecordField>
      </article>
    )),
  ];
}

interface Props {
  resultQuery: UseQueryResult<DryRunResult>;
  /** Shown while there is no script or no input. */
  idleHint: string;
  /** Shown if the script has no effect. */
  emptyResultHint: string;
}

export function DryRunResultView({ resultQuery, idleHint, emptyResultHint }: Props) {
  return (
    <QueryView query={resultQuery}>
      {(result) => {
        const { error, Summary, DebugOutput = [] } = result;
        const effects = renderEffects(result);
        return (
          <Stack gap="md">
            {error && (
              <Alert color="red" icon={<CircleAlert />} role="status">
                <span className="mono">{error}</span>
              </Alert>
            )}
            {!error && effects.length === 0 && <Hint>{Summary ? emptyResultHint : idleHint}</Hint>}
            {DebugOutput.length > 0 && (
              <RecordField name="output()">
                <Box component="pre" className="mono code-block" role="log" aria-label="Output">
                  {DebugOutput.join("\n")}
                </Box>
              </RecordField>
            )}
            {effects.slice(0, MAX_DISPLAYED_EFFECTS)}
            {effects.length > MAX_DISPLAYED_EFFECTS && (
              <Hint>{`And ${formatCount(effects.length - MAX_DISPLAYED_EFFECTS)} more.`}</Hint>
            )}
          </Stack>
        );
      }}
    </QueryView>
  );
}

// The inputs and the result of a script's dry run on a record.

import { Box, Checkbox, Group, Textarea, TextInput } from "@mantine/core";

import { TASK_TYPE_INFO } from "../../tasks/taskTypes";
import { KeyValueRows } from "../../ui/KeyValueRows";
import { RowsLabel } from "../../ui/rows";
import { DryRunResultView } from "./DryRunResultView";
import type { RecordDryRun } from "./useRecordDryRun";

const COMMON_HEADERS = ["ce_id", "ce_type", "ce_source", "ce_subject", "content-type"];

export function RecordDryRunPanel({ dryRun }: { dryRun: RecordDryRun }) {
  const { type, inputFormat, record, updateRecord, resultQuery } = dryRun;
  const { itemNoun } = TASK_TYPE_INFO[type];
  const isSink = type === "QueueSink";
  const verb = isSink ? "store" : "publish";
  const thirdPersonVerb = isSink ? "stores" : "publishes";
  const emptyResultHint = record.isTombstone
    ? "The script does nothing with a tombstone. To handle one, call wasDeleted()."
    : `The script ${thirdPersonVerb} nothing for this ${itemNoun}.`;
  return (
    <>
      <Textarea
        label={`Test Script with the ${itemNoun}`}
        description={inputFormat === "Avro" && "Write the Avro value as JSON."}
        classNames={{ input: "mono" }}
        autosize
        minRows={type === "TextFiles" ? 1 : 2}
        maxRows={10}
        spellCheck={false}
        disabled={record.isTombstone}
        value={record.value}
        onChange={(event) => updateRecord({ value: event.target.value })}
      />
      {type !== "TextFiles" && (
        <Group gap="sm" align="end" wrap="nowrap">
          <TextInput
            label={isSink ? "Message key" : "Partition key"}
            placeholder="None"
            flex={1}
            value={record.key}
            onChange={(event) => updateRecord({ key: event.target.value })}
          />
          {isSink && (
            <Checkbox
              label="As a tombstone"
              mb={7}
              checked={record.isTombstone}
              onChange={(event) => updateRecord({ isTombstone: event.target.checked })}
            />
          )}
        </Group>
      )}
      {isSink && (
        <div>
          {record.headers.length > 0 && <RowsLabel label="Headers" />}
          <KeyValueRows
            itemNoun="header"
            suggestedKeys={COMMON_HEADERS}
            pairs={record.headers}
            onChange={(headers) => updateRecord({ headers })}
          />
        </div>
      )}
      <Box className="top-border" pt="sm" mah="max(320px, 100vh - 560px)" style={{ overflowY: "auto" }}>
        <DryRunResultView
          resultQuery={resultQuery}
          idleHint={`Write a script to see what it would ${verb}. A test ${thirdPersonVerb} nothing.`}
          emptyResultHint={emptyResultHint}
        />
      </Box>
    </>
  );
}

// The editor for the per-topic options (`Queues`) of an ETL task.

import { Alert, Checkbox, Group, Stack, TextInput } from "@mantine/core";
import { TriangleAlert, X } from "lucide-react";

import type { Schemas } from "../api/client";
import { IconButton } from "../ui/buttons";
import { AddRowButton, RowsLabel } from "../ui/rows";

type Queues = Schemas["Queue"][];

export function TopicOptions({ queues, onChange }: { queues: Queues; onChange: (queues: Queues) => void }) {
  return (
    <Stack gap={6} align="start">
      <RowsLabel
        label="Options per topic"
        help="A topic needs no entry here to be published to. * matches any characters, for computed topics."
      />
      {queues.map((queue, index) => (
        <Group key={index} gap="sm">
          <TextInput
            aria-label={`Topic ${index + 1}`}
            placeholder="Topic, or a pattern such as orders-*"
            w={260}
            value={queue.Name}
            onChange={(event) => onChange(queues.with(index, { ...queue, Name: event.target.value }))}
          />
          <Checkbox
            label="Delete Processed Documents"
            checked={queue.DeleteProcessedDocuments}
            onChange={({ target }) =>
              onChange(queues.with(index, { ...queue, DeleteProcessedDocuments: target.checked }))
            }
          />
          <IconButton
            icon={X}
            label={`Remove topic ${index + 1}`}
            onClick={() => onChange(queues.toSpliced(index, 1))}
          />
        </Group>
      ))}
      {queues.some((queue) => queue.DeleteProcessedDocuments) && (
        <Alert color="orange" icon={<TriangleAlert />} w="100%">
          Each document published to a ticked topic is <b>deleted from this database</b> once Kafka has committed it.
          That includes the documents that exist now, if the task has yet to send them. It cannot be undone.
        </Alert>
      )}
      <AddRowButton
        itemNoun="topic"
        onClick={() => onChange([...queues, { Name: "", DeleteProcessedDocuments: false }])}
      />
    </Stack>
  );
}

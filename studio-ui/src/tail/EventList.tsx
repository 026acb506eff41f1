// The live list of a tail's records, and the details of the selected one.

import { Anchor, Badge, Button, Group, Paper, Table, Text, Title } from "@mantine/core";
import { Pause, Play, Radio } from "lucide-react";
import { memo, useState } from "react";

import type { TailedEvent } from "../api/tail";
import { getDecodedSize } from "../bytes";
import { useDatabase } from "../paths";
import { formatTime, formatQuantity } from "../text";
import { BytesBlock } from "../ui/BytesBlock";
import { KafkaRecord, TOMBSTONE_LABEL } from "../ui/KafkaRecord";
import { ListTable } from "../ui/ListTable";
import { SplitPane } from "../ui/SplitPane";
import { EmptyState, LoadingSkeleton, ErrorAlert } from "../ui/states";
import { MAX_RETAINED_EVENTS, useTail } from "./useTail";

const MAX_PREVIEW_CHARACTERS = 200;

function formatPreview({ Value, ValueBase64 }: TailedEvent): string {
  if (ValueBase64) return `Binary, ${formatQuantity(getDecodedSize(ValueBase64), "byte")}`;
  return Value?.slice(0, MAX_PREVIEW_CHARACTERS) ?? TOMBSTONE_LABEL;
}

function formatKey({ Key, KeyBase64 }: TailedEvent): string | null | undefined {
  return KeyBase64 ? `Binary, in Base64: ${KeyBase64}` : Key;
}

interface Props {
  connectionName: string;
  /** Read only on mount. To subscribe to other topics, change the component's `key`. */
  topics: string[];
  /** The text that is shown until the first record arrives. */
  emptyHint: string;
  onRetry: () => void;
}

export function EventList({ connectionName, topics, emptyHint, onRetry }: Props) {
  const [subscribedTopics] = useState(topics);
  const tailState = useTail(useDatabase(), connectionName, subscribedTopics);
  const [pausedEvents, setPausedEvents] = useState<TailedEvent[]>();
  const [clickedEvent, setClickedEvent] = useState<TailedEvent>();
  const events = pausedEvents ?? tailState.events;
  const selectedEvent = clickedEvent ?? events[0];

  function togglePause() {
    setPausedEvents(pausedEvents ? undefined : events);
    if (pausedEvents) setClickedEvent(undefined);
  }

  function getStatusLabel() {
    if (tailState.error) return "Ended";
    return pausedEvents ? "Paused" : "Live";
  }

  if (!selectedEvent) {
    if (tailState.error) return <ErrorAlert error={tailState.error} onRetry={onRetry} />;
    if (!tailState.isConnected) return <LoadingSkeleton />;
    return (
      <EmptyState icon={Radio} title="Waiting for events">
        {emptyHint}
      </EmptyState>
    );
  }
  return (
    <>
      <ErrorAlert error={tailState.error} onRetry={onRetry} />
      <SplitPane columns="3fr 2fr">
        <Paper>
          <Group p="sm" gap="xs">
            <Badge color={tailState.error || pausedEvents ? "gray" : "green"}>{getStatusLabel()}</Badge>
            <Text size="xs" c="dimmed" flex={1}>
              Up to {MAX_RETAINED_EVENTS} committed records, the last to arrive first
            </Text>
            <Button variant="default" leftSection={pausedEvents ? <Play /> : <Pause />} onClick={togglePause}>
              {pausedEvents ? "Resume" : "Pause"}
            </Button>
          </Group>
          <div className="top-border">
            <ListTable
              minWidth={560}
              maxHeight="calc(100vh - 222px)"
              aria-label="Events"
              className="single-line"
              stickyHeader
              highlightOnHover
              verticalSpacing={5}
              headings={
                <>
                  <Table.Th w={88}>Time</Table.Th>
                  <Table.Th w="18%">Topic</Table.Th>
                  <Table.Th w="22%">Key</Table.Th>
                  <Table.Th>Value</Table.Th>
                </>
              }
            >
              {events.map((event) => (
                <EventRow
                  key={`${event.Topic} ${event.Partition} ${event.Offset}`}
                  event={event}
                  isSelected={event === selectedEvent}
                  onSelect={setClickedEvent}
                />
              ))}
            </ListTable>
          </div>
        </Paper>
        <EventDetails event={selectedEvent} />
      </SplitPane>
    </>
  );
}

function EventDetails({ event }: { event: TailedEvent }) {
  const { Topic, Partition, Offset, Headers, Value, ValueBase64 } = event;
  return (
    <Paper p="md">
      <Title order={2} mb="sm">
        Partition {Partition}, offset {Offset}
      </Title>
      <KafkaRecord topic={Topic} recordKey={formatKey(event)} headers={Headers} value={Value}>
        {ValueBase64 && <BytesBlock fileName={`${Topic}-${Partition}-${Offset}`} base64={ValueBase64} />}
      </KafkaRecord>
    </Paper>
  );
}

interface EventRowProps {
  event: TailedEvent;
  isSelected: boolean;
  onSelect: (event: TailedEvent) => void;
}

const EventRow = memo(function EventRow({ event, isSelected, onSelect }: EventRowProps) {
  return (
    <Table.Tr aria-current={isSelected} onClick={() => onSelect(event)} style={{ cursor: "pointer" }}>
      <Table.Td c="dimmed">{event.Timestamp && formatTime(event.Timestamp)}</Table.Td>
      <Table.Td>{event.Topic}</Table.Td>
      <Table.Td className="mono">
        <Anchor component="button" inherit>
          {formatKey(event) || "(no key)"}
        </Anchor>
      </Table.Td>
      <Table.Td className="mono">{formatPreview(event)}</Table.Td>
    </Table.Tr>
  );
});

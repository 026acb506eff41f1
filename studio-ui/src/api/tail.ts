// Streams the records of Kafka topics from the server.

import { api, readBody, type Schemas } from "./client";

export type TailedEvent = Schemas["TailedEvent"];

/**
 * Yields the committed records of each received chunk. Only the newest `limit` records of a chunk are parsed. The first
 * batch is empty, and signals that the server has connected to Kafka. The generator ends only by throwing.
 */
export async function* streamEvents(
  database: string,
  request: Schemas["TailRequest"],
  limit: number,
  signal: AbortSignal,
) {
  const stream = await readBody(
    api.POST("/databases/{database}/admin/etl/tail", {
      params: { path: { database } },
      body: request,
      parseAs: "stream",
      signal,
    }),
  );
  yield [];
  const reader = stream?.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (;;) {
    const chunk = await reader?.read().catch(() => undefined);
    if (chunk?.value === undefined) throw new Error("the connection to the server has ended");
    const lines = (partialLine + chunk.value).split("\n");
    partialLine = lines.pop() ?? "";
    yield lines.slice(-limit).map(parseEvent);
  }
}

function parseEvent(line: string): TailedEvent {
  // The record's value is a JSON string here, so `JSON.parse` does not round its numbers.
  const event = JSON.parse(line) as TailedEvent | { Error: string };
  if ("Error" in event) throw new Error(event.Error);
  return event;
}

// Subscribes a component to the records of Kafka topics.

import { useEffect, useState } from "react";

import { streamEvents, type TailedEvent } from "../api/tail";

export const MAX_RETAINED_EVENTS = 200;
const RENDER_INTERVAL_MILLISECONDS = 250;

interface TailState {
  /** Newest first. */
  events: TailedEvent[];
  isConnected: boolean;
  error?: Error;
}

/** Streams `topics` while the component is mounted. `topics` must keep its identity between renders. */
export function useTail(database: string, connectionName: string, topics: string[]): TailState {
  const [renderedState, setRenderedState] = useState<TailState>({ events: [], isConnected: false });
  useEffect(() => {
    const abortController = new AbortController();
    let latestState: TailState = { events: [], isConnected: false };
    async function consumeEvents() {
      const request = { ConnectionStringName: connectionName, Topics: topics, Last: MAX_RETAINED_EVENTS };
      for await (const batch of streamEvents(database, request, MAX_RETAINED_EVENTS, abortController.signal)) {
        const events = [...batch.toReversed(), ...latestState.events].slice(0, MAX_RETAINED_EVENTS);
        latestState = { isConnected: true, events };
      }
    }
    consumeEvents().catch((error: Error) => {
      latestState = { ...latestState, isConnected: false, error };
    });
    const renderTimer = setInterval(() => setRenderedState(latestState), RENDER_INTERVAL_MILLISECONDS);
    return () => {
      abortController.abort();
      clearInterval(renderTimer);
    };
  }, [database, connectionName, topics]);
  return renderedState;
}

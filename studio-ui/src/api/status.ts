// Polls the status of tasks, and keeps a history of their metrics.

import { queryOptions } from "@tanstack/react-query";

import { api, readBody, type Schemas } from "./client";

const HISTORY_MILLISECONDS = 120_000;
const STATUS_POLL_MILLISECONDS = 1000;

export type ScriptStatus = Schemas["ScriptStatus"];

/** The metrics of a task at `timestamp`, aggregated over its scripts. */
export interface MetricSample {
  timestamp: number;
  ratePerSecond: number;
  pendingCount: number;
  lagSeconds: number;
  deadLetterCount: number;
}

export type LiveTask = Schemas["TaskStatus"] & { latestSample: MetricSample; history: MetricSample[] };

export const sumMetric = (
  scripts: ScriptStatus[],
  metric: "DocumentsPerSecond" | "Pending" | "Parked" | "TotalDocuments",
) => scripts.reduce((total, script) => total + script[metric], 0);

function takeSample(scripts: ScriptStatus[]): MetricSample {
  return {
    timestamp: Date.now(),
    ratePerSecond: sumMetric(scripts, "DocumentsPerSecond"),
    pendingCount: sumMetric(scripts, "Pending"),
    lagSeconds: Math.max(0, ...scripts.map((script) => script.OldestPendingSeconds ?? 0)),
    deadLetterCount: sumMetric(scripts, "Parked"),
  };
}

function appendSample(task: Schemas["TaskStatus"], history: MetricSample[] = []): LiveTask {
  const latestSample = takeSample(task.Scripts);
  const cutoff = latestSample.timestamp - HISTORY_MILLISECONDS;
  const retainedSamples = history.filter(({ timestamp }) => timestamp > cutoff);
  return { ...task, latestSample, history: [...retainedSamples, latestSample] };
}

/** The server keeps no history, so each reply appends a sample to the `history` in the query cache. */
export const buildStatusQuery = (database: string) =>
  queryOptions({
    queryKey: ["status", database],
    queryFn: async ({ client, queryKey }): Promise<LiveTask[]> => {
      const reply = await readBody(api.GET("/databases/{database}/etl/status", { params: { path: { database } } }));
      const previousTasks = client.getQueryData<LiveTask[]>(queryKey);
      return reply.Results.map((task) => {
        const previousTask = previousTasks?.find(({ TaskId }) => TaskId === task.TaskId);
        return appendSample(task, previousTask?.history);
      });
    },
    refetchInterval: STATUS_POLL_MILLISECONDS,
  });

// Requests for the server's version, its databases and their collections.

import { queryOptions } from "@tanstack/react-query";

import { api, readBody } from "./client";

const STATS_POLL_MILLISECONDS = 5000;

export const versionQuery = queryOptions({ queryKey: ["version"], queryFn: () => readBody(api.GET("/build/version")) });

export const databasesQuery = queryOptions({
  queryKey: ["databases"],
  queryFn: async () => {
    const reply = await readBody(api.GET("/databases"));
    return reply.Databases;
  },
});

export const buildCollectionsQuery = (database: string) =>
  queryOptions({
    queryKey: ["collections", database],
    queryFn: () => readBody(api.GET("/databases/{database}/collections/stats", { params: { path: { database } } })),
    refetchInterval: STATS_POLL_MILLISECONDS,
  });

export const createDatabase = (name: string) => api.PUT("/admin/databases", { params: { query: { name } } });

export const deleteDatabase = (name: string) => api.DELETE("/admin/databases", { body: { DatabaseNames: [name] } });

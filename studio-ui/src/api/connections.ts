// Requests for connection strings.

import { queryOptions } from "@tanstack/react-query";

import { api, readBody, type Schemas } from "./client";

export type ConnectionString = Schemas["ConnectionString"];
export type Connection = Schemas["ListedConnection"];
export type ConnectionType = ConnectionString["Type"];

/** The server returns this placeholder for a stored secret, and keeps that secret if the placeholder is saved. */
export const STORED_SECRET = "<secret>";

const ROUTE = "/databases/{database}/admin/connection-strings";

export const getAddress = ({ Type, KafkaConnectionSettings, Settings }: ConnectionString) =>
  Type === "Queue" ? KafkaConnectionSettings.BootstrapServers : Settings.Address;

export const getOptions = ({ Type, KafkaConnectionSettings, Settings }: ConnectionString) =>
  Type === "Queue" ? KafkaConnectionSettings.ConnectionOptions : Settings.Options;

/** Lists the connection strings of `database`, those of Kafka first. */
export const buildConnectionsQuery = (database: string) =>
  queryOptions({
    queryKey: ["connections", database],
    queryFn: async () => {
      const reply = await readBody(api.GET(ROUTE, { params: { path: { database } } }));
      return [...Object.values(reply.QueueConnectionStrings), ...Object.values(reply.ServiceConnectionStrings)];
    },
  });

export const saveConnection = (database: string, body: ConnectionString) =>
  api.PUT(ROUTE, { params: { path: { database } }, body });

export const deleteConnection = (database: string, name: string) =>
  api.DELETE(ROUTE, { params: { path: { database }, query: { connectionString: name } } });

/** The server replaces `STORED_SECRET` in `body` with the secrets of the stored connection string `body.Name`. */
export const testConnection = (database: string, body: ConnectionString) =>
  readBody(api.POST(`${ROUTE}/test`, { params: { path: { database } }, body }));

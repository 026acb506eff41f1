// Requests for documents. Documents are sent and received as text, so that their numbers keep every digit.

import { queryOptions } from "@tanstack/react-query";

import { splitChildren, findMember, parseMembers, serializeMembers, unquoteValue, type Member } from "../json";
import { api, hasStatus, HTTP_STATUS, readBody } from "./client";

const ROUTE = "/databases/{database}/docs";
/** The members of `@metadata` that the server discards on a put. */
export const SERVER_METADATA_KEYS = ["@id", "@change-vector", "@last-modified", "@flags", "@index-score"];

export interface StoredDocument {
  id: string;
  collection: string;
  changeVector: string;
  lastModified: string;
  /** The top-level members, without `@metadata`. */
  fields: Member[];
  /** The editable text: the document without `SERVER_METADATA_KEYS`. */
  json: string;
}

export interface DocumentPage {
  documents: StoredDocument[];
  /** The `cursor` of the next page. Undefined on the last page. */
  nextCursor?: string;
}

function parseDocument(json: string): StoredDocument {
  const members = parseMembers(json);
  const fields = members.filter(([name]) => name !== "@metadata");
  const metadata = parseMembers(findMember(members, "@metadata") ?? "{}");
  const editableMetadata = metadata.filter(([name]) => !SERVER_METADATA_KEYS.includes(name));
  const getMetadata = (name: string) => unquoteValue(findMember(metadata, name) ?? "");
  return {
    id: getMetadata("@id"),
    collection: getMetadata("@collection") || "@empty",
    changeVector: getMetadata("@change-vector"),
    lastModified: getMetadata("@last-modified"),
    fields,
    json: serializeMembers([...fields, ["@metadata", serializeMembers(editableMetadata)]]),
  };
}

async function readPage(response: Promise<{ data?: string }>): Promise<DocumentPage> {
  const reply = parseMembers(await readBody(response));
  const nextCursor = findMember(reply, "Next");
  const documents = splitChildren(findMember(reply, "Results") ?? "[]").map(parseDocument);
  return { documents, nextCursor: nextCursor === "null" ? undefined : nextCursor };
}

/** Fetches a page of the collection `name`, the most recently modified document first. */
export function fetchCollectionPage(database: string, name: string, pageSize: number, cursor?: string) {
  const before = cursor ? Number(cursor) : undefined;
  const params = { path: { database }, query: { name, pageSize, before } };
  return readPage(api.GET("/databases/{database}/collections/docs", { params, parseAs: "text" }));
}

/** Fetches a page of the documents whose id starts with `prefix`, in id order. */
export async function fetchPrefixPage(
  database: string,
  prefix: string,
  pageSize: number,
  cursor?: string,
): Promise<DocumentPage> {
  // One additional document shows whether there is a next page.
  const params = { path: { database }, query: { startsWith: prefix, startAfter: cursor, pageSize: pageSize + 1 } };
  const page = await readPage(api.GET(ROUTE, { params, parseAs: "text" }));
  const documents = page.documents.slice(0, pageSize);
  const hasNextPage = page.documents.length > pageSize;
  return { documents, nextCursor: hasNextPage ? documents.at(-1)?.id : undefined };
}

/** The query's data is null if the document `id` does not exist. */
export const buildDocumentQuery = (database: string, id: string) =>
  queryOptions({
    queryKey: ["document", database, id],
    queryFn: async () => {
      try {
        const params = { path: { database }, query: { id: [id] } };
        const page = await readPage(api.GET(ROUTE, { params, parseAs: "text" }));
        return page.documents[0] ?? null;
      } catch (error) {
        if (hasStatus(error, HTTP_STATUS.notFound)) return null;
        throw error;
      }
    },
    // The editor must not start from a stale copy.
    gcTime: 0,
  });

/** The request fails with status 409 unless the document has `changeVector`, or does not exist if that is empty. */
const buildConditionalParams = (database: string, id: string, changeVector: string) => ({
  path: { database },
  query: { id },
  header: { "If-Match": `"${changeVector}"` },
});

/** Sends `json` unchanged. The OpenAPI description declares the body an object, which the client would serialize. */
const buildRawBody = (json: string) => ({ body: {}, bodySerializer: () => json });

export const putDocument = (database: string, id: string, json: string, changeVector: string) =>
  readBody(api.PUT(ROUTE, { params: buildConditionalParams(database, id, changeVector), ...buildRawBody(json) }));

export const deleteDocument = (database: string, id: string, changeVector: string) =>
  api.DELETE(ROUTE, { params: buildConditionalParams(database, id, changeVector) });

/** Stores `documents` atomically. Fails if any of their ids exists. */
export function createDocuments(database: string, documents: [id: string, document: object][]) {
  const Commands = documents.map(([Id, Document]) => ({ Type: "PUT", Id, Document, ChangeVector: "" }));
  const body = buildRawBody(JSON.stringify({ Commands }));
  return api.POST("/databases/{database}/bulk_docs", { params: { path: { database } }, ...body });
}

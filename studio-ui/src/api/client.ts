// The typed HTTP client, and the error that it throws for an error response.

import createClient from "openapi-fetch";

import type { components, paths } from "./schema";

export type Schemas = components["schemas"];
export type ErrorCode = Schemas["ErrorCode"];

/** An error response of the server. Branch on `code`, never on `message`, which a release may reword. */
export class ApiError extends Error {
  readonly code: ErrorCode;
  /** The JSON key of the invalid setting, such as `Folder` or `Format.Schema`. */
  readonly setting?: string;
  /** The 1-based line of the error, in a script or in the value of `setting`. */
  readonly line?: number;
  /** The 1-based column in `line`. */
  readonly column?: number;

  constructor(
    readonly status: number,
    reply: Partial<Schemas["ErrorReply"]>,
  ) {
    super(reply.Message ?? `the server answered with the status ${status}`);
    this.code = reply.Code ?? "Unknown";
    this.setting = reply.Setting ?? undefined;
    this.line = reply.Line ?? undefined;
    this.column = reply.Column ?? undefined;
  }
}

export const HTTP_STATUS = { badRequest: 400, forbidden: 403, notFound: 404, conflict: 409 };

export const hasStatus = (error: unknown, status: number) => error instanceof ApiError && error.status === status;

export const api = createClient<paths>();

api.use({
  async onResponse({ response }) {
    if (response.ok) return;
    const reply = await response.json().catch(() => ({}));
    throw new ApiError(response.status, reply);
  },
  onError: () => new Error("the server does not answer: check that it is running"),
});

/** Returns the body of `response`. The body is always present, because an error response throws `ApiError`. */
export async function readBody<T>(response: Promise<{ data?: T }>): Promise<T> {
  const { data } = await response;
  return data as T;
}

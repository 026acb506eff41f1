// Runs a debounced dry run of a script, on a document or on a record.

import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";

import { ApiError, HTTP_STATUS, type ErrorCode } from "../../api/client";
import type { dryRunDocument, dryRunRecord } from "../../api/tasks";
import type { Diagnostic } from "../../editor/CodeEditor";
import { useDatabase } from "../../paths";

const DRY_RUN_DEBOUNCE_MILLISECONDS = 250;

type DocumentReply = Awaited<ReturnType<typeof dryRunDocument>>;
type RecordReply = Awaited<ReturnType<typeof dryRunRecord>>;
type DryRunReply = DocumentReply & Partial<Pick<RecordReply, "puts" | "deletions">>;

/** All members are undefined while there is no script or no input. */
export type DryRunResult = Partial<DryRunReply> & {
  error?: string;
  /** Set if the server rejected the request, and not if the script threw `error`. */
  errorCode?: ErrorCode;
  /** The location of `error` in the script. */
  diagnostic?: Diagnostic;
};

function buildDiagnostic(message: string, line?: number | null, column?: number | null): Diagnostic | undefined {
  return line ? { message, line, column: column ?? 1 } : undefined;
}

/** An invalid script, task or document id is part of the result. Any other error is thrown. */
export async function readDryRunResult(pendingReply: Promise<DryRunReply>): Promise<DryRunResult> {
  try {
    const reply = await pendingReply;
    const [scriptError] = reply.TransformationErrors;
    if (!scriptError) return reply;
    const diagnostic = buildDiagnostic(scriptError.Error, scriptError.Line, scriptError.Column);
    return { ...reply, error: scriptError.Error, diagnostic };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const { status, code, message, line, column } = error;
    if (status !== HTTP_STATUS.badRequest && code !== "DocumentNotFound") throw error;
    const diagnostic = code === "InvalidScript" ? buildDiagnostic(message, line, column) : undefined;
    return { error: message, errorCode: code, diagnostic };
  }
}

/** Calls `sendRequest` after `request` has stopped changing. A null `request` yields an empty result. */
export function useDryRun<Request>(
  request: Request | null,
  sendRequest: (database: string, request: Request, signal: AbortSignal) => Promise<DryRunResult>,
) {
  const database = useDatabase();
  // `request` has a new identity on each render, so its JSON text is debounced.
  const [requestJson] = useDebouncedValue(JSON.stringify(request), DRY_RUN_DEBOUNCE_MILLISECONDS);
  return useQuery({
    queryKey: ["dry run", database, requestJson],
    queryFn: async ({ signal }): Promise<DryRunResult> => {
      const debouncedRequest: Request | null = JSON.parse(requestJson);
      return debouncedRequest === null ? {} : sendRequest(database, debouncedRequest, signal);
    },
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
}

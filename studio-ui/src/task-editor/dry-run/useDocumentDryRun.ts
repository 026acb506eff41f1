// The state of a script's dry run on a stored document.

import { useQuery } from "@tanstack/react-query";
import { useMemo, useState } from "react";

import { fetchCollectionPage, type StoredDocument } from "../../api/documents";
import { dryRunDocument, type DocumentDryRunRequest, type TaskOf, type Transform } from "../../api/tasks";
import { buildFieldTree } from "../../editor/fields";
import { createScriptLanguage } from "../../editor/scriptLanguage";
import { findSyntaxError } from "../../json";
import { useDatabase } from "../../paths";
import { readDryRunResult, useDryRun, type DryRunResult } from "./useDryRun";

const NO_DOCUMENTS: StoredDocument[] = [];
const MAX_SAMPLED_COLLECTIONS = 10;
const SAMPLE_PAGE_SIZE = 20;

/** Returns the most recently modified documents of `collections`, as dry-run inputs and as a source of field names. */
export function useRecentDocuments(collections: string[]): StoredDocument[] {
  const database = useDatabase();
  const sampledCollections = collections.slice(0, MAX_SAMPLED_COLLECTIONS);
  const query = useQuery({
    queryKey: ["recent", database, sampledCollections],
    queryFn: async () => {
      const requests = sampledCollections.map((name) => fetchCollectionPage(database, name, SAMPLE_PAGE_SIZE));
      const pages = await Promise.all(requests);
      return pages.flatMap(({ documents }) => documents);
    },
    // On a database with concurrent writes, a refetch would replace the dry run's document.
    staleTime: "static",
    gcTime: 0,
  });
  return query.data ?? NO_DOCUMENTS;
}

async function sendRequest(
  database: string,
  request: DocumentDryRunRequest,
  signal: AbortSignal,
): Promise<DryRunResult> {
  const syntaxError = findSyntaxError(request.previousJson);
  if (syntaxError) return { error: `the previous version is not valid JSON: ${syntaxError}` };
  const result = await readDryRunResult(dryRunDocument(database, request, signal));
  // The server compiles before it loads the document, so a request without `DocumentId` still finds syntax errors.
  return request.DocumentId === "" && result.errorCode === "DocumentNotFound" ? {} : result;
}

/** Runs `transform` on the selected document, by default the first of `recentDocuments`, whenever either changes. */
export function useDocumentDryRun(task: TaskOf<"QueueEtl">, transform: Transform, recentDocuments: StoredDocument[]) {
  const [selectedId, selectDocumentId] = useState<string>();
  const [isDelete, setIsDelete] = useState(false);
  const [previousJson, setPreviousJson] = useState("");
  const documentId = selectedId ?? recentDocuments[0]?.id ?? "";
  // A script without collections can be run on any document.
  const dryRunScript = { ...transform, ApplyToAllDocuments: transform.Collections.length === 0 };
  const request = {
    DocumentId: documentId,
    IsDelete: isDelete,
    previousJson: previousJson.trim() || "null",
    Configuration: { ...task, Transforms: [dryRunScript] },
  };
  const resultQuery = useDryRun(transform.Script.trim() ? request : null, sendRequest);
  const language = useMemo(() => {
    const fieldTree = buildFieldTree(recentDocuments.flatMap(({ fields }) => fields));
    return createScriptLanguage("documents to Kafka", fieldTree, transform.Collections);
  }, [recentDocuments, transform.Collections]);
  const diagnostic = resultQuery.data?.diagnostic;
  return {
    documentId,
    selectDocumentId,
    isDelete,
    setIsDelete,
    previousJson,
    setPreviousJson,
    resultQuery,
    language,
    diagnostic,
  };
}

export type DocumentDryRun = ReturnType<typeof useDocumentDryRun>;

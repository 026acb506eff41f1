// The page that creates, edits and deletes a document.

import { json, jsonParseLinter } from "@codemirror/lang-json";
import { linter } from "@codemirror/lint";
import { Alert, Badge, Button, Group, Paper, Stack, Text, TextInput } from "@mantine/core";
import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { TriangleAlert } from "lucide-react";
import { useState } from "react";
import { useNavigate, useSearchParams } from "react-router";

import { hasStatus, HTTP_STATUS } from "../api/client";
import { deleteDocument, buildDocumentQuery, putDocument, type StoredDocument } from "../api/documents";
import { CodeEditor } from "../editor/CodeEditor";
import { indentJson, findSyntaxError } from "../json";
import { useDatabase, usePaths } from "../paths";
import { NotFound } from "../shell/ErrorPages";
import { formatDateTime } from "../text";
import { useConfirm } from "../ui/confirm";
import { NavigationGuard, BYPASS_GUARD } from "../ui/NavigationGuard";
import { Page } from "../ui/Page";
import { SaveButton } from "../ui/SaveButton";
import { QueryView, ErrorAlert } from "../ui/states";
import { checkMetadata } from "./metadata";

const DOCUMENT_POLL_MILLISECONDS = 3000;
const JSON_LANGUAGE = [json(), linter(jsonParseLinter(), { delay: 300 })];

export function DocumentEditorPage() {
  const [searchParams] = useSearchParams();
  const id = searchParams.get("id");
  return id ? (
    <StoredDocumentEditor key={id} id={id} />
  ) : (
    <DocumentEditor collection={searchParams.get("collection") ?? ""} />
  );
}

function StoredDocumentEditor({ id }: { id: string }) {
  // Polling shows a concurrent change before the user saves.
  const stored = useQuery({ ...buildDocumentQuery(useDatabase(), id), refetchInterval: DOCUMENT_POLL_MILLISECONDS });
  const [hasExisted, setHasExisted] = useState(false);
  if (stored.data && !hasExisted) setHasExisted(true);
  return (
    <Stack gap="sm">
      <QueryView query={stored}>
        {(currentVersion) =>
          currentVersion || hasExisted ? (
            <DocumentEditor currentVersion={currentVersion} />
          ) : (
            <NotFound resourceDescription={`document “${id}”`} />
          )
        }
      </QueryView>
    </Stack>
  );
}

const buildDocumentTemplate = (collection: string) =>
  `{\n  "Name": "",\n  "@metadata": {\n    "@collection": ${JSON.stringify(collection)}\n  }\n}`;

/** `currentVersion` is the version on the server: null after a deletion, and undefined for a new document. */
function DocumentEditor({
  currentVersion,
  collection = "",
}: {
  currentVersion?: StoredDocument | null;
  collection?: string;
}) {
  const database = useDatabase();
  const paths = usePaths();
  const navigate = useNavigate();
  const confirm = useConfirm();
  const queryClient = useQueryClient();
  // The version on which `text` is based.
  const [baseVersion, setBaseVersion] = useState(currentVersion ?? undefined);
  const [id, setId] = useState(baseVersion?.id ?? "");
  const [savedText, setSavedText] = useState(() =>
    baseVersion ? indentJson(baseVersion.json) : buildDocumentTemplate(collection || "Items"),
  );
  const [text, setText] = useState(savedText);
  const hasUnsavedChanges = text !== savedText || (!baseVersion && id !== "");

  const saveMutation = useMutation({
    mutationFn: async (expectedVersion: StoredDocument | null | undefined) => {
      const syntaxError = findSyntaxError(text);
      if (syntaxError) throw new Error(`this is not JSON: ${syntaxError}`);
      if (!id) throw new Error("the document needs an id");
      checkMetadata(text, id);
      const putResult = await putDocument(database, id, text, expectedVersion?.changeVector ?? "");
      if (!baseVersion) return navigate(paths.getDocumentPath(putResult.Id), { ...BYPASS_GUARD, replace: true });
      // If another write has already followed this put, `baseVersion` keeps the put's change vector, so that the
      // conflict is shown.
      const query = buildDocumentQuery(database, id);
      await queryClient.refetchQueries(query);
      const stored = queryClient.getQueryData(query.queryKey);
      setBaseVersion(
        stored?.changeVector === putResult.ChangeVector
          ? stored
          : { ...baseVersion, changeVector: putResult.ChangeVector },
      );
      setSavedText(text);
    },
    onError: () => queryClient.refetchQueries(buildDocumentQuery(database, id)),
  });

  function loadVersion(version: StoredDocument) {
    setBaseVersion(version);
    setSavedText(indentJson(version.json));
    setText(indentJson(version.json));
    saveMutation.reset();
  }

  function formatText() {
    if (findSyntaxError(text) === undefined) setText(indentJson(text));
  }

  const confirmDelete = (version: StoredDocument) =>
    confirm({
      title: `Delete “${id}”?`,
      consequence: "The document is removed for good. Scripts that call wasDeleted() publish its deletion.",
      confirmLabel: "Delete document",
      onConfirm: async () => {
        await deleteDocument(database, id, version.changeVector);
        await navigate(paths.getDocumentsPath(version.collection), BYPASS_GUARD);
      },
    });

  const hasConflict =
    baseVersion && !saveMutation.isPending && currentVersion?.changeVector !== baseVersion.changeVector;
  const isIdTaken = !baseVersion && hasStatus(saveMutation.error, HTTP_STATUS.conflict);
  const actions = (
    <>
      {hasUnsavedChanges ? (
        <Badge color="yellow">Unsaved</Badge>
      ) : (
        saveMutation.isSuccess && <Badge color="green">Saved</Badge>
      )}
      <Button variant="default" onClick={formatText}>
        Format
      </Button>
      {baseVersion && (
        <Button variant="default" onClick={() => confirmDelete(baseVersion)}>
          Delete
        </Button>
      )}
      <SaveButton loading={saveMutation.isPending} onClick={() => saveMutation.mutate(baseVersion)}>
        Save
      </SaveButton>
    </>
  );

  return (
    <Page
      title={baseVersion?.id ?? "New document"}
      parent={{ title: "Documents", to: paths.getDocumentsPath(baseVersion?.collection) }}
      actions={actions}
    >
      {hasConflict && (
        <ConflictAlert
          currentVersion={currentVersion}
          onLoad={loadVersion}
          onOverwrite={() => saveMutation.mutate(currentVersion)}
        />
      )}
      {!hasStatus(saveMutation.error, HTTP_STATUS.conflict) && <ErrorAlert error={saveMutation.error} />}
      {baseVersion ? (
        <Text size="xs" c="dimmed">
          {baseVersion.collection} · changed {formatDateTime(baseVersion.lastModified)} ·{" "}
          <span className="mono">{baseVersion.changeVector}</span>
        </Text>
      ) : (
        <TextInput
          label="Id"
          description="End it with “/” to have the server number it."
          placeholder={`${(collection || "items").toLowerCase()}/`}
          maw={420}
          autoFocus
          error={isIdTaken && "A document with this id exists already."}
          value={id}
          onChange={(event) => setId(event.target.value)}
        />
      )}
      <Paper>
        <CodeEditor
          label="Document"
          language={JSON_LANGUAGE}
          height={`calc(100vh - ${baseVersion ? 130 : 180}px)`}
          value={text}
          onChange={setText}
        />
      </Paper>
      <NavigationGuard hasUnsavedChanges={hasUnsavedChanges} />
    </Page>
  );
}

interface ConflictAlertProps {
  currentVersion?: StoredDocument | null;
  onLoad: (version: StoredDocument) => void;
  onOverwrite: () => void;
}

function ConflictAlert({ currentVersion, onLoad, onOverwrite }: ConflictAlertProps) {
  return (
    <Alert
      color="yellow"
      icon={<TriangleAlert />}
      title={`Someone else has ${currentVersion ? "changed" : "deleted"} this document`}
    >
      <Group gap="xs">
        <Text size="sm" flex={1}>
          The text below is based on an older version, and Save will not store it.
        </Text>
        {currentVersion && (
          <Button variant="default" onClick={() => onLoad(currentVersion)}>
            Load their version
          </Button>
        )}
        <Button variant="default" onClick={onOverwrite}>
          {currentVersion ? "Overwrite with mine" : "Create it again"}
        </Button>
      </Group>
    </Alert>
  );
}

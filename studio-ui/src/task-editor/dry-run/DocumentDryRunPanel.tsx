// The inputs and the result of a script's dry run on a document.

import { Autocomplete, Box, Checkbox, Group, Tabs, Textarea } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";

import { buildDocumentQuery, fetchPrefixPage, type StoredDocument } from "../../api/documents";
import { useDatabase } from "../../paths";
import { QueryView } from "../../ui/states";
import { TextBlock } from "../../ui/TextBlock";
import { Hint, DryRunResultView } from "./DryRunResultView";
import type { DocumentDryRun } from "./useDocumentDryRun";

const MAX_SUGGESTIONS = 20;
const SEARCH_DEBOUNCE_MILLISECONDS = 150;

interface Props {
  dryRun: DocumentDryRun;
  recentDocuments: StoredDocument[];
}

export function DocumentDryRunPanel({ dryRun, recentDocuments }: Props) {
  const database = useDatabase();
  const [id] = useDebouncedValue(dryRun.documentId, SEARCH_DEBOUNCE_MILLISECONDS);
  const prefixMatches = useQuery({
    queryKey: ["ids", database, id],
    queryFn: () => fetchPrefixPage(database, id, MAX_SUGGESTIONS),
    enabled: id !== "",
    placeholderData: keepPreviousData,
  });
  const isSearching = id !== "" && !recentDocuments.some((document) => document.id === id);
  const suggestedDocuments = isSearching ? (prefixMatches.data?.documents ?? []) : recentDocuments;
  const emptyResultHint = dryRun.isDelete
    ? "The script publishes nothing for a deletion. To handle one, call wasDeleted()."
    : "The script publishes nothing for this document.";

  return (
    <>
      <Group gap="sm" align="end" wrap="nowrap">
        <Autocomplete
          label="Test Script with the document"
          placeholder="An id"
          flex={1}
          data={[...new Set(suggestedDocuments.map((document) => document.id))]}
          filter={({ options }) => options}
          value={dryRun.documentId}
          onChange={dryRun.selectDocumentId}
        />
        <Checkbox
          label="As if deleted"
          mb={7}
          checked={dryRun.isDelete}
          onChange={(event) => dryRun.setIsDelete(event.target.checked)}
        />
      </Group>
      <Textarea
        label="Previous version"
        placeholder={`JSON for getPrevious(). Default: ${dryRun.isDelete ? "the stored document" : "null, an insert"}`}
        classNames={{ input: "mono" }}
        autosize
        maxRows={6}
        spellCheck={false}
        value={dryRun.previousJson}
        onChange={(event) => dryRun.setPreviousJson(event.target.value)}
      />
      <Tabs defaultValue="result" keepMounted={false}>
        <Tabs.List mb="sm">
          <Tabs.Tab value="result">Result</Tabs.Tab>
          <Tabs.Tab value="document" disabled={id === ""}>
            Document
          </Tabs.Tab>
        </Tabs.List>
        <Box mah="max(320px, 100vh - 512px)" style={{ overflowY: "auto" }}>
          <Tabs.Panel value="result">
            <DryRunResultView
              resultQuery={dryRun.resultQuery}
              idleHint="Write a script, and pick a document, to see what it would publish. A test publishes nothing."
              emptyResultHint={emptyResultHint}
            />
          </Tabs.Panel>
          <Tabs.Panel value="document">
            <DocumentPreview id={id} />
          </Tabs.Panel>
        </Box>
      </Tabs>
    </>
  );
}

function DocumentPreview({ id }: { id: string }) {
  const documentQuery = useQuery(buildDocumentQuery(useDatabase(), id));
  return (
    <QueryView query={documentQuery}>
      {(storedDocument) =>
        storedDocument ? (
          <TextBlock contentName="the document" text={storedDocument.json} />
        ) : (
          <Hint>There is no such document.</Hint>
        )
      }
    </QueryView>
  );
}

// The page that lists and searches documents.

import { Button, Group, NavLink, Paper, Stack, Text, TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChevronRight, ChevronsLeft, ChevronLeft, Plus, RefreshCw, Search, SearchX } from "lucide-react";
import { useState } from "react";
import { Link, useLocation, useSearchParams } from "react-router";

import { buildCollectionsQuery } from "../api/databases";
import { fetchCollectionPage, fetchPrefixPage } from "../api/documents";
import { EmptyDatabase } from "../databases/EmptyDatabase";
import { useDatabase, usePaths } from "../paths";
import { formatCount } from "../text";
import { IconButton } from "../ui/buttons";
import { Page } from "../ui/Page";
import { SplitPane } from "../ui/SplitPane";
import { EmptyState, QueryView } from "../ui/states";
import { DocumentTable } from "./DocumentTable";

const PAGE_SIZE = 50;
const SEARCH_DEBOUNCE_MILLISECONDS = 150;

export function DocumentsPage() {
  const paths = usePaths();
  const stats = useQuery(buildCollectionsQuery(useDatabase()));
  const [searchParams] = useSearchParams();
  const collection = searchParams.get("collection") ?? undefined;
  const renderCreateButton = (variant?: "default") => (
    <Button component={Link} to={paths.getNewDocumentPath(collection)} variant={variant} leftSection={<Plus />}>
      New document
    </Button>
  );
  return (
    <Page title="Documents" actions={Boolean(stats.data?.CountOfDocuments) && renderCreateButton()}>
      <QueryView query={stats}>
        {({ CountOfDocuments, Collections }) =>
          CountOfDocuments === 0 ? (
            <EmptyDatabase secondaryAction={renderCreateButton("default")} />
          ) : (
            <SplitPane columns="220px 1fr">
              <Paper component="nav" aria-label="Collections" p={6}>
                <CollectionLink documentCount={CountOfDocuments} active={collection === undefined} />
                {Object.entries(Collections).map(([name, documentCount]) => (
                  <CollectionLink key={name} name={name} documentCount={documentCount} active={name === collection} />
                ))}
              </Paper>
              <DocumentList key={collection} collection={collection} />
            </SplitPane>
          )
        }
      </QueryView>
    </Page>
  );
}

function CollectionLink({ name, documentCount, active }: { name?: string; documentCount: number; active: boolean }) {
  return (
    <NavLink
      component={Link}
      to={usePaths().getDocumentsPath(name)}
      active={active}
      aria-current={active || undefined}
      label={name ?? "All documents"}
      rightSection={<Text size="xs">{formatCount(documentCount)}</Text>}
      noWrap
      py={5}
      bdrs="sm"
    />
  );
}

/** Paginates by cursor, so that the cost of a page does not depend on the number of documents. */
function DocumentList({ collection }: { collection?: string }) {
  const database = useDatabase();
  const [searchParams, setSearchParams] = useSearchParams();
  // The URL is updated asynchronously, so the search input shows `typedText` while it has the focus.
  const [typedText, setTypedText] = useState<string>();
  const searchText = searchParams.get("search") ?? "";
  const [prefix] = useDebouncedValue(searchText, SEARCH_DEBOUNCE_MILLISECONDS);
  const cursor = searchParams.get("from") ?? undefined;
  // `previousCursors` is empty if the page was opened by its URL.
  const previousCursors: string[] = useLocation().state?.previousCursors ?? [];
  const isCollectionListing = collection !== undefined && prefix === "";
  const page = useQuery({
    queryKey: ["documents", database, collection, prefix, cursor],
    queryFn: () =>
      isCollectionListing
        ? fetchCollectionPage(database, collection, PAGE_SIZE, cursor)
        : fetchPrefixPage(database, prefix, PAGE_SIZE, cursor),
    placeholderData: keepPreviousData,
  });
  // Paginating the result of a previous search would restore that search's text.
  const isOutdated = page.isPlaceholderData || (typedText ?? searchText) !== prefix;
  const nextCursor = isOutdated ? undefined : page.data?.nextCursor;

  function navigateToPage(search: string, pageCursor: string | undefined, cursorHistory: string[], replace = false) {
    const pageParams = new URLSearchParams();
    if (collection) pageParams.set("collection", collection);
    if (search) pageParams.set("search", search);
    if (pageCursor) pageParams.set("from", pageCursor);
    setSearchParams(pageParams, { replace, state: { previousCursors: cursorHistory } });
  }

  return (
    <Stack gap="xs">
      <Group gap="xs">
        <TextInput
          type="search"
          aria-label="Search by id"
          placeholder="An id, or how it starts"
          leftSection={<Search />}
          w={280}
          value={typedText ?? searchText}
          onBlur={() => setTypedText(undefined)}
          onChange={({ target }) => {
            setTypedText(target.value);
            navigateToPage(target.value, undefined, [], true);
          }}
        />
        <Text size="xs" c="dimmed" flex={1}>
          {isCollectionListing ? "Last changed first" : "All collections, by id"}
        </Text>
        <IconButton icon={RefreshCw} label="Refresh" onClick={() => void page.refetch()} />
        <Button.Group>
          <Button
            variant="default"
            leftSection={<ChevronsLeft />}
            disabled={!cursor}
            onClick={() => navigateToPage(prefix, undefined, [])}
          >
            First
          </Button>
          <Button
            variant="default"
            leftSection={<ChevronLeft />}
            disabled={previousCursors.length === 0}
            onClick={() => navigateToPage(prefix, previousCursors.at(-1), previousCursors.slice(0, -1))}
          >
            Previous
          </Button>
          <Button
            variant="default"
            rightSection={<ChevronRight />}
            disabled={!nextCursor}
            onClick={() => navigateToPage(prefix, nextCursor, [...previousCursors, cursor ?? ""])}
          >
            Next
          </Button>
        </Button.Group>
      </Group>
      <QueryView query={page}>
        {({ documents }) =>
          documents.length === 0 ? (
            <EmptyState icon={SearchX} title="No documents">
              {prefix ? `No id starts with “${prefix}”.` : "There are none here any more."}
            </EmptyState>
          ) : (
            <DocumentTable documents={documents} />
          )
        }
      </QueryView>
    </Stack>
  );
}

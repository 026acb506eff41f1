// The table of a page of documents.

import { Anchor, Paper, Table } from "@mantine/core";
import { Link } from "react-router";

import type { StoredDocument } from "../api/documents";
import { splitChildren, findMember, unquoteValue } from "../json";
import { usePaths } from "../paths";
import { formatDateTime, formatQuantity } from "../text";
import { ListTable } from "../ui/ListTable";

const MAX_FIELD_COLUMNS = 5;
const MAX_PREVIEW_CHARACTERS = 200;

function formatPreview(json = ""): string {
  if (json.startsWith("[")) return `[${formatQuantity(splitChildren(json).length, "item")}]`;
  return unquoteValue(json).slice(0, MAX_PREVIEW_CHARACTERS);
}

/** If all `documents` are in one collection, their first fields get a column each. Otherwise they share one column. */
export function DocumentTable({ documents }: { documents: StoredDocument[] }) {
  const paths = usePaths();
  const hasMultipleCollections = new Set(documents.map(({ collection }) => collection)).size > 1;
  const fieldNames = new Set(documents.flatMap(({ fields }) => fields.map(([name]) => name)));
  const columns = hasMultipleCollections ? [] : [...fieldNames].slice(0, MAX_FIELD_COLUMNS);
  return (
    <Paper>
      <ListTable
        minWidth={760}
        aria-label="Documents"
        className="single-line"
        highlightOnHover
        verticalSpacing={6}
        headings={
          <>
            <Table.Th w="18%">Id</Table.Th>
            {hasMultipleCollections && <Table.Th w="14%">Collection</Table.Th>}
            {hasMultipleCollections && <Table.Th>Content</Table.Th>}
            {columns.map((name) => (
              <Table.Th key={name}>{name}</Table.Th>
            ))}
            <Table.Th w={170}>Last changed</Table.Th>
          </>
        }
      >
        {documents.map(({ id, collection, fields, lastModified }) => (
          <Table.Tr key={id}>
            <Table.Td className="mono" title={id}>
              <Anchor component={Link} to={paths.getDocumentPath(id)} inherit>
                {id}
              </Anchor>
            </Table.Td>
            {hasMultipleCollections && <Table.Td>{collection}</Table.Td>}
            {hasMultipleCollections && (
              <Table.Td>
                {fields
                  .slice(0, MAX_FIELD_COLUMNS)
                  .map(([name, json]) => `${name}: ${formatPreview(json)}`)
                  .join(" · ")}
              </Table.Td>
            )}
            {columns.map((name) => {
              const text = formatPreview(findMember(fields, name));
              return (
                <Table.Td key={name} title={text}>
                  {text}
                </Table.Td>
              );
            })}
            <Table.Td c="dimmed">{formatDateTime(lastModified)}</Table.Td>
          </Table.Tr>
        ))}
      </ListTable>
    </Paper>
  );
}

// A scrollable table with one header row.

import { Table, type TableProps } from "@mantine/core";
import type { ReactNode } from "react";

interface Props extends TableProps {
  /** The table scrolls horizontally in a container that is narrower than this many pixels. */
  minWidth: number;
  maxHeight?: string;
  headings: ReactNode;
}

/** `children` are the rows of the table body. */
export function ListTable({ minWidth, maxHeight, headings, children, ...tableProps }: Props) {
  return (
    <Table.ScrollContainer minWidth={minWidth} maxHeight={maxHeight} type="native">
      <Table layout="fixed" {...tableProps}>
        <Table.Thead>
          <Table.Tr>{headings}</Table.Tr>
        </Table.Thead>
        <Table.Tbody>{children}</Table.Tbody>
      </Table>
    </Table.ScrollContainer>
  );
}

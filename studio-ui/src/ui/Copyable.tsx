// A block of text with a copy button.

import { Group } from "@mantine/core";
import type { ReactNode } from "react";

import { CopyButton } from "./buttons";

interface Props {
  /** Completes the button's label "Copy …". */
  contentName: string;
  text: string;
  /** Rendered instead of `text`. */
  children?: ReactNode;
}

export function Copyable({ contentName, text, children }: Props) {
  return (
    <Group className="code-block" wrap="nowrap" align="start" justify="space-between" gap={0}>
      {children ?? <pre className="mono">{text}</pre>}
      <CopyButton contentName={contentName} text={text} />
    </Group>
  );
}

// Two panes side by side, which are stacked in a narrow window.

import { Box, type BoxProps } from "@mantine/core";
import type { ReactNode } from "react";

interface Props extends BoxProps {
  /** A CSS grid template for the two panes. */
  columns?: string;
  children: ReactNode;
}

export function SplitPane({ columns = "1fr 1fr", className = "", ...boxProps }: Props) {
  return <Box className={`split ${className}`} style={{ "--columns": columns }} {...boxProps} />;
}

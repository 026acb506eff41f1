// Lays out a script's inputs beside its dry run.

import { Stack } from "@mantine/core";
import type { ReactNode } from "react";

import { SplitPane } from "../../ui/SplitPane";

export function ScriptPanes({ dryRunPanel, children }: { dryRunPanel: ReactNode; children: ReactNode }) {
  return (
    <SplitPane columns="6fr 5fr" className="top-border" p="md">
      <Stack component="section" aria-label="Script" gap="xs">
        {children}
      </Stack>
      <Stack component="section" aria-label="Test Script" gap="xs">
        {dryRunPanel}
      </Stack>
    </SplitPane>
  );
}

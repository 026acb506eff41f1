// The empty state of a database that has no documents.

import { Button } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Sprout } from "lucide-react";
import type { ReactNode } from "react";
import { useNavigate } from "react-router";

import { createDocuments } from "../api/documents";
import { useDatabase, usePaths } from "../paths";
import { EmptyState, ErrorAlert } from "../ui/states";
import { buildSampleDocuments } from "./sampleData";

/** Offers to load the sample data, and then opens the task editor with the sample script. */
export function EmptyDatabase({ secondaryAction }: { secondaryAction: ReactNode }) {
  const database = useDatabase();
  const paths = usePaths();
  const navigate = useNavigate();
  const loadMutation = useMutation({
    mutationFn: () => createDocuments(database, buildSampleDocuments()),
    onSuccess: () => navigate(paths.getSampleTaskPath()),
  });
  const actions = (
    <>
      <Button loading={loadMutation.isPending} onClick={() => loadMutation.mutate()}>
        Start with sample data
      </Button>
      {secondaryAction}
    </>
  );
  return (
    <>
      <ErrorAlert error={loadMutation.error} />
      <EmptyState icon={Sprout} title="This database is empty" actions={actions}>
        Load a small shop of orders, companies and products, and go on to a first task that publishes the orders to
        Kafka.
      </EmptyState>
    </>
  );
}

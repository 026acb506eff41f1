// The Test Connection button and its result.

import { Alert, Button } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { CircleAlert, CircleCheck } from "lucide-react";

import type { Schemas } from "../api/client";
import { getAddress, testConnection, type ConnectionString } from "../api/connections";
import { useDatabase } from "../paths";
import { formatSentence } from "../text";
import { ErrorAlert } from "../ui/states";

export function ConnectionTestResult({ test }: { test: Schemas["ConnectionTest"] }) {
  const lines = test.Error ? [formatSentence(test.Error), ...test.Log] : test.Log;
  return (
    <Alert
      color={test.Success ? "green" : "red"}
      icon={test.Success ? <CircleCheck /> : <CircleAlert />}
      title={test.Success ? "Connected" : "The connection failed"}
    >
      {lines.join(" ")}
    </Alert>
  );
}

/** Returns the button, and an alert with the result that is shown while `connection` equals the tested value. */
export function useConnectionTest(connection: ConnectionString | undefined) {
  const database = useDatabase();
  const test = useMutation({
    mutationFn: (testedConnection: ConnectionString) => testConnection(database, testedConnection),
  });
  const isCurrent = JSON.stringify(test.variables) === JSON.stringify(connection);
  return {
    button: (
      <Button
        variant="default"
        disabled={!connection || !getAddress(connection)}
        loading={isCurrent && test.isPending}
        onClick={() => connection && test.mutate(connection)}
      >
        Test Connection
      </Button>
    ),
    resultAlert:
      isCurrent && (test.data ? <ConnectionTestResult test={test.data} /> : <ErrorAlert error={test.error} />),
  };
}

// The pages for a missing resource and for an uncaught error.

import { Button, Container } from "@mantine/core";
import { CircleAlert, SearchX } from "lucide-react";
import { Link, useRouteError } from "react-router";

import { EmptyState } from "../ui/states";

export function NotFound({ resourceDescription = "such page" }: { resourceDescription?: string }) {
  const homeButton = (
    <Button component={Link} to="/" variant="default">
      Go to Databases
    </Button>
  );
  return (
    <EmptyState icon={SearchX} title="Not found" actions={homeButton}>
      <title>Not found · Docflume</title>
      There is no {resourceDescription}.
    </EmptyState>
  );
}

export function CrashPage() {
  const error = useRouteError();
  const reloadButton = <Button onClick={() => location.reload()}>Reload</Button>;
  return (
    <Container size="sm" mt={80}>
      <EmptyState icon={CircleAlert} title="The studio could not show this page" actions={reloadButton}>
        {error instanceof Error ? error.message : JSON.stringify(error)}
      </EmptyState>
    </Container>
  );
}

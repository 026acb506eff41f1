// The layout around every page.

import { Anchor, AppShell, Burger, Group } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { Outlet } from "react-router";

import { hasStatus, HTTP_STATUS } from "../api/client";
import { databasesQuery } from "../api/databases";
import { useDatabase } from "../paths";
import { isSameName } from "../text";
import { ConfirmProvider } from "../ui/confirm";
import { useSaveShortcut } from "../ui/SaveButton";
import { NotFound } from "./ErrorPages";
import { Brand, Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";

export function Shell() {
  const database = useDatabase();
  const databases = useQuery(databasesQuery);
  const [isMenuOpen, menu] = useDisclosure();
  useSaveShortcut();

  // If the session expires after `databases` has loaded, the page stays mounted and keeps its unsaved changes.
  if (!databases.data && databases.error && hasStatus(databases.error, HTTP_STATUS.forbidden)) {
    return <SignIn error={databases.error} />;
  }
  const isDatabaseMissing = database !== "" && databases.data?.every((name) => !isSameName(name, database));

  return (
    <ConfirmProvider>
      <AppShell
        padding="lg"
        header={{ height: { base: 48, sm: 0 } }}
        navbar={{ width: 216, breakpoint: "sm", collapsed: { mobile: !isMenuOpen } }}
      >
        <AppShell.Header hiddenFrom="sm">
          <Group h="100%" px="md">
            <Burger size="sm" opened={isMenuOpen} onClick={menu.toggle} aria-label="Menu" />
            <Brand />
          </Group>
        </AppShell.Header>
        <AppShell.Navbar p="sm">
          <Anchor className="skip-link" component="button" onClick={() => document.querySelector("main")?.focus()}>
            Skip to the page
          </Anchor>
          <Sidebar
            database={isDatabaseMissing ? "" : database}
            databases={databases.data ?? []}
            onNavigate={menu.close}
          />
        </AppShell.Navbar>
        <AppShell.Main tabIndex={-1} style={{ outline: "none" }}>
          {isDatabaseMissing ? (
            <NotFound resourceDescription={`database named “${database}”`} />
          ) : (
            <Outlet key={database} />
          )}
        </AppShell.Main>
      </AppShell>
    </ConfirmProvider>
  );
}

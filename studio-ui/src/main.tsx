// The entry point: renders the router inside the theme and query providers.

import "@mantine/core/styles.css";
import "./styles.css";

import { MantineProvider, Modal } from "@mantine/core";
import { MutationCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { RouterProvider } from "react-router/dom";

import { router } from "./router";
import { theme, resolveThemeVariables } from "./theme";

const queryClient: QueryClient = new QueryClient({
  // The server may be on localhost, so requests are sent even if the browser reports that it is offline.
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
  // Reads are cheap, so every successful mutation invalidates all queries.
  mutationCache: new MutationCache({ onSuccess: () => void queryClient.invalidateQueries() }),
});

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <MantineProvider theme={theme} cssVariablesResolver={resolveThemeVariables} defaultColorScheme="auto">
      <QueryClientProvider client={queryClient}>
        <Modal.Stack>
          <RouterProvider router={router} />
        </Modal.Stack>
      </QueryClientProvider>
    </MantineProvider>
  </StrictMode>,
);

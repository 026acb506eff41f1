// The routes of the studio.

import { createBrowserRouter, Navigate } from "react-router";

import { ConnectionsPage } from "./connections/ConnectionsPage";
import { DatabasesPage } from "./databases/DatabasesPage";
import { DocumentsPage } from "./documents/DocumentsPage";
import { CrashPage, NotFound } from "./shell/ErrorPages";
import { Shell } from "./shell/Shell";
import { TailPage } from "./tail/TailPage";
import { TasksPage } from "./tasks/TasksPage";
import { LoadingSkeleton } from "./ui/states";

// The editor pages are loaded lazily, because they import CodeMirror.
async function loadTaskEditor() {
  const { TaskEditorPage } = await import("./task-editor/TaskEditorPage");
  return { Component: TaskEditorPage };
}

async function loadDocumentEditor() {
  const { DocumentEditorPage } = await import("./documents/DocumentEditorPage");
  return { Component: DocumentEditorPage };
}

export const router = createBrowserRouter([
  {
    Component: Shell,
    ErrorBoundary: CrashPage,
    HydrateFallback: LoadingSkeleton,
    children: [
      { index: true, Component: DatabasesPage },
      { path: "studio/databases?", element: <Navigate to="/" replace /> },
      {
        path: "studio/databases/:database",
        children: [
          { index: true, element: <Navigate to="tasks" replace /> },
          { path: "tasks", Component: TasksPage },
          { path: "tasks/new", lazy: loadTaskEditor },
          { path: "tasks/:taskId", lazy: loadTaskEditor },
          { path: "tail", Component: TailPage },
          { path: "connections", Component: ConnectionsPage },
          { path: "documents", Component: DocumentsPage },
          { path: "documents/edit", lazy: loadDocumentEditor },
        ],
      },
      { path: "*", Component: NotFound },
    ],
  },
]);

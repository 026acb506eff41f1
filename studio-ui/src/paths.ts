// The URL paths of the studio's pages.

import { useParams } from "react-router";

/** Returns the database name in the URL, or "" on a page outside a database. */
export function useDatabase(): string {
  return useParams().database ?? "";
}

function formatQuery(parameters: Record<string, string | number | undefined>): string {
  const searchParams = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (value !== undefined) searchParams.set(name, String(value));
  }
  return searchParams.size === 0 ? "" : `?${searchParams}`;
}

/** Document ids and names are query parameters, because they may contain any character. */
export function buildPaths(database: string) {
  const root = `/studio/databases/${encodeURIComponent(database)}`;
  return {
    getTasksPath: (expandedTaskId?: number) => `${root}/tasks${formatQuery({ open: expandedTaskId })}`,
    getNewTaskPath: (type?: string) => `${root}/tasks/new${formatQuery({ type })}`,
    getSampleTaskPath: () => `${root}/tasks/new?sample`,
    getTaskPath: (taskId: number) => `${root}/tasks/${taskId}`,
    getTailPath: (taskId?: number) => `${root}/tail${formatQuery({ task: taskId })}`,
    getConnectionsPath: (editedName?: string) => `${root}/connections${formatQuery({ edit: editedName })}`,
    getDocumentsPath: (collection?: string) => `${root}/documents${formatQuery({ collection })}`,
    getDocumentPath: (id: string) => `${root}/documents/edit${formatQuery({ id })}`,
    getNewDocumentPath: (collection?: string) => `${root}/documents/edit${formatQuery({ collection })}`,
  };
}

export function usePaths() {
  return buildPaths(useDatabase());
}

// The page that lists the tasks of a database.

import { useQuery } from "@tanstack/react-query";
import { Workflow } from "lucide-react";
import { useSearchParams } from "react-router";

import { buildCollectionsQuery } from "../api/databases";
import { buildStatusQuery } from "../api/status";
import { EmptyDatabase } from "../databases/EmptyDatabase";
import { useDatabase } from "../paths";
import { Page } from "../ui/Page";
import { EmptyState, QueryView } from "../ui/states";
import { AddTaskButton } from "./AddTaskButton";
import { TaskBar } from "./TaskBar";

export function TasksPage() {
  const tasks = useQuery(buildStatusQuery(useDatabase()));
  const [searchParams, setSearchParams] = useSearchParams();
  const expandedIds = searchParams.getAll("open");

  function toggleExpanded(id: string) {
    const toggledIds = expandedIds.includes(id) ? expandedIds.filter((other) => other !== id) : [...expandedIds, id];
    setSearchParams({ open: toggledIds }, { replace: true });
  }

  return (
    <Page title="Ongoing Tasks" actions={Boolean(tasks.data?.length) && <AddTaskButton />}>
      <QueryView query={tasks}>
        {(allTasks) =>
          allTasks.length === 0 ? (
            <EmptyTaskList />
          ) : (
            allTasks.map((task) => {
              const id = String(task.TaskId);
              return (
                <TaskBar
                  key={id}
                  task={task}
                  isExpanded={expandedIds.includes(id)}
                  onToggle={() => toggleExpanded(id)}
                />
              );
            })
          )
        }
      </QueryView>
    </Page>
  );
}

function EmptyTaskList() {
  const collections = useQuery(buildCollectionsQuery(useDatabase()));
  return (
    <QueryView query={collections}>
      {({ CountOfDocuments }) =>
        CountOfDocuments === 0 ? (
          <EmptyDatabase secondaryAction={<AddTaskButton variant="default" />} />
        ) : (
          <EmptyState icon={Workflow} title="No tasks yet" actions={<AddTaskButton />}>
            A Kafka ETL task runs a script on each document that changes, and publishes what the script emits. Other
            kinds of task link Kafka with documents, text files, Kinesis, Cassandra and object storage.
          </EmptyState>
        )
      }
    </QueryView>
  );
}

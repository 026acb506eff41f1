// The page that streams the records of a task's topics.

import { Group, Select } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Radio } from "lucide-react";
import { useState } from "react";
import { useSearchParams } from "react-router";

import { buildStatusQuery, type LiveTask } from "../api/status";
import { buildTopicsQuery } from "../api/tasks";
import { useDatabase } from "../paths";
import { NotFound } from "../shell/ErrorPages";
import { AddTaskButton } from "../tasks/AddTaskButton";
import { getTaskTypeInfo } from "../tasks/taskTypes";
import { NamesInput } from "../ui/NamesInput";
import { Page } from "../ui/Page";
import { EmptyState, QueryView } from "../ui/states";
import { EventList } from "./EventList";

export function TailPage() {
  const tasks = useQuery(buildStatusQuery(useDatabase()));
  const [searchParams] = useSearchParams();
  const requestedTaskId = searchParams.get("task");
  return (
    <Page title="Live Tail">
      <QueryView query={tasks}>
        {(allTasks) => {
          const task = requestedTaskId
            ? allTasks.find(({ TaskId }) => String(TaskId) === requestedTaskId)
            : allTasks[0];
          if (task) return <TaskTail task={task} tasks={allTasks} />;
          if (requestedTaskId) return <NotFound resourceDescription={`task with the id ${requestedTaskId}`} />;
          return (
            <EmptyState icon={Radio} title="No task to follow" actions={<AddTaskButton />}>
              The tail reads a task’s topics back from Kafka, as a consumer sees them.
            </EmptyState>
          );
        }}
      </QueryView>
    </Page>
  );
}

function getEmptyHint(task: LiveTask): string {
  const { isKafkaConsumer, itemNoun } = getTaskTypeInfo(task);
  if (isKafkaConsumer) {
    return "These are the topics that the task reads. A message appears here once Kafka has committed it.";
  }
  const cause =
    task.TaskType === "QueueEtl" ? "Change a document that the task covers" : `Add a ${itemNoun} that the task reads`;
  return `${cause}, and its event appears here once Kafka has committed it.`;
}

function TaskTail({ task, tasks }: { task: LiveTask; tasks: LiveTask[] }) {
  const taskTopics = useQuery(buildTopicsQuery(useDatabase(), task.TaskId));
  const [searchParams, setSearchParams] = useSearchParams();
  const [retryCount, setRetryCount] = useState(0);
  // `topics` is one comma-separated parameter, so that an empty list differs from an absent parameter. A topic name
  // contains no comma.
  const topics = searchParams.get("topics")?.split(",").filter(Boolean) ?? taskTopics.data ?? [];
  return (
    <>
      <Group gap="xs" align="start">
        <Select
          label="Task"
          w={260}
          data={tasks.map(({ TaskId, Name }) => ({ value: String(TaskId), label: Name }))}
          value={String(task.TaskId)}
          onChange={(id) => id && setSearchParams({ task: id })}
        />
        <NamesInput
          caseSensitive
          label="Topics"
          placeholder="Add a topic"
          flex="1 1 260px"
          data={taskTopics.data}
          value={topics}
          // Without `flushSync`, a topic that is typed before the render replaces the previous one.
          onChange={(selectedTopics) =>
            setSearchParams(
              { task: String(task.TaskId), topics: selectedTopics.join() },
              { replace: true, flushSync: true },
            )
          }
        />
      </Group>
      <QueryView query={taskTopics}>
        {() =>
          topics.length === 0 ? (
            <EmptyState icon={Radio} title="No topic chosen">
              Add a topic above. Those whose names a script computes have to be typed.
            </EmptyState>
          ) : (
            <EventList
              key={[retryCount, task.ConnectionStringName, ...topics].join()}
              connectionName={task.ConnectionStringName}
              topics={topics}
              emptyHint={getEmptyHint(task)}
              onRetry={() => setRetryCount(retryCount + 1)}
            />
          )
        }
      </QueryView>
    </>
  );
}

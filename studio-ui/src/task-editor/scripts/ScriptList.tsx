// The script list of an ETL or sink task.

import { Alert, Badge, Button, Group, Paper, Text, Title } from "@mantine/core";
import { Pencil, Plus, Trash2, TriangleAlert } from "lucide-react";

import { getDeadLetterNoun } from "../../tasks/taskTypes";
import { IconButton } from "../../ui/buttons";
import { skipsBackfill, type TaskWithScripts } from "./scriptDraft";
import { DocumentScriptForm, SinkScriptForm } from "./ScriptForm";
import type { ScriptListState } from "./useScriptList";

export function ScriptList({ task, scripts }: { task: TaskWithScripts; scripts: ScriptListState }) {
  const { drafts, openScript, removedScripts } = scripts;
  return (
    <Paper>
      <Group px="md" py="xs" justify="space-between" mih={50}>
        <Title order={2}>Scripts</Title>
        {openScript?.index !== drafts.length && (
          <Button variant="default" leftSection={<Plus />} onClick={scripts.addScript}>
            New script
          </Button>
        )}
      </Group>
      {removedScripts.length > 0 && (
        <Alert color="orange" icon={<TriangleAlert />} mx="md" mb="sm">
          Saving removes {removedScripts.map(({ Name }) => `“${Name}”`).join(", ")}, with its progress and its list of{" "}
          {getDeadLetterNoun(task.TaskType)}s.
          {skipsBackfill(task) && " A script that reuses a removed name is reset, so it sends the existing documents."}
        </Alert>
      )}
      {drafts.map(({ transform, shouldReset }, index) => (
        <Group
          key={transform.Name}
          className="top-border"
          px="md"
          py={6}
          gap="xs"
          wrap="nowrap"
          bg={index === openScript?.index ? "var(--page)" : undefined}
        >
          <Text size="sm" fw={600} truncate>
            {transform.Name}
          </Text>
          <Text size="sm" c="dimmed" flex={1} truncate>
            {transform.ApplyToAllDocuments ? "All documents" : transform.Collections.join(", ")}
          </Text>
          {transform.Disabled && <Badge color="gray">Disabled</Badge>}
          {shouldReset && <Badge color="orange">{task.TaskType === "QueueEtl" ? "Resends" : "Rereads"} on save</Badge>}
          {index === openScript?.index ? (
            <Badge>Editing</Badge>
          ) : (
            <IconButton icon={Pencil} label={`Edit ${transform.Name}`} onClick={() => scripts.editScript(index)} />
          )}
          <IconButton icon={Trash2} label={`Remove ${transform.Name}`} onClick={() => scripts.removeScript(index)} />
        </Group>
      ))}
      {openScript &&
        (task.TaskType === "QueueEtl" ? (
          <DocumentScriptForm key={openScript.index} task={task} openScript={openScript} scripts={scripts} />
        ) : (
          <SinkScriptForm key={openScript.index} task={task} openScript={openScript} scripts={scripts} />
        ))}
      {!openScript && drafts.length === 0 && (
        <Text className="top-border" size="sm" c="dimmed" p="md">
          A task needs at least one script, which says what to{" "}
          {task.TaskType === "QueueEtl" ? "publish for each document" : "store for each message"}.
        </Text>
      )}
    </Paper>
  );
}

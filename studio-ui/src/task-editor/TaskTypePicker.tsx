// The links that select the type of a new task.

import { Button, Group, Stack, Text } from "@mantine/core";
import { Link } from "react-router";

import { usePaths } from "../paths";
import { TASK_TYPE_INFO, EDITABLE_TASK_TYPES, type EditableTaskType } from "../tasks/taskTypes";

/** Each type has its own URL, so `NavigationGuard` also covers a change of type. */
export function TaskTypePicker({ currentType }: { currentType: EditableTaskType }) {
  return (
    <Stack gap={6}>
      <Group component="nav" aria-label="Kind of task" gap="6px 24px">
        <TaskTypeGroup title="Into Kafka" isKafkaConsumer={false} currentType={currentType} />
        <TaskTypeGroup title="Out of Kafka" isKafkaConsumer currentType={currentType} />
      </Group>
      <Text size="xs" c="dimmed">
        {TASK_TYPE_INFO[currentType].description}
      </Text>
    </Stack>
  );
}

interface TaskTypeGroupProps {
  title: string;
  isKafkaConsumer: boolean;
  currentType: EditableTaskType;
}

function TaskTypeGroup({ title, isKafkaConsumer, currentType }: TaskTypeGroupProps) {
  const types = EDITABLE_TASK_TYPES.filter((type) => TASK_TYPE_INFO[type].isKafkaConsumer === isKafkaConsumer);
  const paths = usePaths();
  return (
    <Group role="group" aria-label={title} gap={6}>
      <Text size="xs" fw={600} mr={2} aria-hidden>
        {title}
      </Text>
      {types.map((type) => {
        const typeInfo = TASK_TYPE_INFO[type];
        const isCurrent = type === currentType;
        return (
          <Button
            key={type}
            component={Link}
            to={paths.getNewTaskPath(type)}
            replace
            variant={isCurrent ? "light" : "default"}
            leftSection={<typeInfo.icon />}
            aria-current={isCurrent && "page"}
            onClick={(event) => isCurrent && event.preventDefault()}
          >
            {typeInfo.title}
          </Button>
        );
      })}
    </Group>
  );
}

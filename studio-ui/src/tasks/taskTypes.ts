// The labels of the task types that the studio has an editor for, and generic labels for any other type.

import { Archive, DatabaseZap, FileJson, FileText, Table2, Waves, Workflow, type LucideIcon } from "lucide-react";

import type { LiveTask } from "../api/status";
import type { Task, TaskOf, TaskType } from "../api/tasks";

interface TaskTypeInfo {
  title: string;
  icon: LucideIcon;
  description: string;
  isKafkaConsumer: boolean;
  /** The singular noun for one item of the task's input. */
  itemNoun: string;
  /** The abbreviation of `itemNoun`. */
  itemUnit: string;
  /** The heading of the column that counts delivered items. */
  deliveredHeading: string;
  /** The server names an unnamed task with this prefix and the name of its connection string. */
  defaultNamePrefix: string;
  /** The sentence in the delete confirmation that names the data that remains. */
  retainedDataNote: string;
}

export const TASK_TYPE_INFO = {
  QueueEtl: {
    title: "Kafka ETL",
    icon: DatabaseZap,
    description: "Runs a script on each document that changes, and publishes what it emits to Kafka.",
    isKafkaConsumer: false,
    itemNoun: "document",
    itemUnit: "doc",
    deliveredHeading: "Messages",
    defaultNamePrefix: "Queue ETL to",
    retainedDataNote: "Documents and the messages in Kafka stay.",
  },
  QueueSink: {
    title: "Kafka sink",
    icon: FileJson,
    description: "Runs a script on each message of some topics, and stores the documents that it puts.",
    isKafkaConsumer: true,
    itemNoun: "message",
    itemUnit: "msg",
    deliveredHeading: "Applied",
    defaultNamePrefix: "Queue Sink to",
    retainedDataNote: "Documents and the messages in Kafka stay.",
  },
  TextFiles: {
    title: "Text files",
    icon: FileText,
    description: "Watches a folder, on the server or in a bucket, and publishes each line of its files to Kafka.",
    isKafkaConsumer: false,
    itemNoun: "line",
    itemUnit: "line",
    deliveredHeading: "Messages",
    defaultNamePrefix: "Text files to",
    retainedDataNote: "The files and the messages in Kafka stay.",
  },
  Kinesis: {
    title: "Kinesis",
    icon: Waves,
    description: "Publishes each record of a Kinesis stream to Kafka.",
    isKafkaConsumer: false,
    itemNoun: "record",
    itemUnit: "record",
    deliveredHeading: "Messages",
    defaultNamePrefix: "Kinesis to",
    retainedDataNote: "The stream and the messages in Kafka stay.",
  },
  Cassandra: {
    title: "Cassandra",
    icon: Table2,
    description: "Writes the messages of some topics to Cassandra tables that already exist.",
    isKafkaConsumer: true,
    itemNoun: "message",
    itemUnit: "msg",
    deliveredHeading: "Written",
    defaultNamePrefix: "Cassandra from",
    retainedDataNote: "The rows and the messages in Kafka stay.",
  },
  ObjectStorage: {
    title: "Object storage",
    icon: Archive,
    description: "Gathers the messages of some topics into objects, in a bucket or a folder on the server.",
    isKafkaConsumer: true,
    itemNoun: "message",
    itemUnit: "msg",
    deliveredHeading: "Written",
    defaultNamePrefix: "Object storage from",
    retainedDataNote: "The objects and the messages in Kafka stay.",
  },
} satisfies Partial<Record<TaskType, TaskTypeInfo>>;

export type EditableTaskType = keyof typeof TASK_TYPE_INFO;
export type EditableTask = TaskOf<EditableTaskType>;

export const EDITABLE_TASK_TYPES = Object.keys(TASK_TYPE_INFO) as EditableTaskType[];

export const isEditableTaskType = (type: string): type is EditableTaskType => Object.hasOwn(TASK_TYPE_INFO, type);

export const isEditableTask = (task: Task): task is EditableTask => isEditableTaskType(task.TaskType);

/** A type that is not in `TASK_TYPE_INFO` is shown under its API name, so a new connector needs no change here. */
export function getTaskTypeInfo(task: LiveTask): Omit<TaskTypeInfo, "description" | "defaultNamePrefix"> {
  if (isEditableTaskType(task.TaskType)) return TASK_TYPE_INFO[task.TaskType];
  return {
    title: task.TaskType,
    icon: Workflow,
    isKafkaConsumer: task.Scripts.some(({ ConsumerGroup }) => ConsumerGroup),
    itemNoun: "record",
    itemUnit: "record",
    deliveredHeading: "Delivered",
    retainedDataNote: "The messages in Kafka stay.",
  };
}

/** Returns the UI's noun for a dead letter. For text files, a "record" is a line or a whole file. */
export const getDeadLetterNoun = (type: TaskType) => (type === "QueueEtl" ? "parked document" : "parked record");

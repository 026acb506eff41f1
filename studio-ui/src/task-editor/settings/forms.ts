// The settings that are specific to each task type.

import type { Schemas } from "../../api/client";
import type { TaskOf } from "../../api/tasks";
import { kcql } from "../../editor/kcql";
import { GUARANTEE_LABELS } from "../../tasks/labels";
import type { EditableTask } from "../../tasks/taskTypes";
import type { Setting } from "./setting";

export interface TaskForm<Key extends string = string> {
  sections: { title: string; settings: Setting<Key>[] }[];
  /** The `Topic` setting of a task type that publishes either to one topic or through a script. */
  topic?: Setting<Key>;
  advanced: Setting<Key>[];
}

export const CONNECTION_REQUIRED_MESSAGE = "Pick or create a connection string.";

const DURATION_RANGE = { unit: "s", minimum: 1, maximum: 86_400 } as const;

const GUARANTEE_SETTING: Setting<"Guarantee"> = {
  key: "Guarantee",
  input: "choice",
  label: "Delivery guarantee",
  help: "At least once may repeat messages after a crash. It keeps transactions if the broker has them.",
  choices: GUARANTEE_LABELS,
};

function buildTopicSetting({ Script }: { Script: string | null }, help: string): Setting<"Topic"> {
  const hidden = Script !== null;
  return { key: "Topic", input: "text", label: "Topic", help, wide: true, requiredMessage: "Enter a topic.", hidden };
}

function buildDirectorySettings(
  { Storage }: { Storage: string | null },
  help: string,
): Setting<"Storage" | "Folder">[] {
  const isLocal = Storage === null;
  return [
    {
      key: "Storage",
      input: "connection",
      type: "ObjectStorage",
      label: "Storage",
      emptyLabel: "A folder on the server",
      help: "For a bucket in S3, Azure or Google Cloud, pick or create its connection string.",
    },
    {
      key: "Folder",
      input: "text",
      label: "Folder",
      placeholder: isLocal ? "/srv/data" : "The top of the bucket",
      help: `${isLocal ? "An absolute path under a --file-root of the server." : "A path in the bucket."} ${help}`,
      wide: true,
      requiredMessage: isLocal ? "Enter a folder." : undefined,
    },
  ];
}

const ETL_FORM: TaskForm<keyof TaskOf<"QueueEtl">> = {
  sections: [],
  advanced: [
    {
      key: "Changes",
      input: "choice",
      label: "Changes to publish",
      help: "Latest state merges the versions that a script has yet to read, and getPrevious() is null for a put.",
      choices: { EveryVersion: "Every version", LatestState: "Latest state" } satisfies Record<
        Schemas["Changes"],
        string
      >,
    },
    {
      key: "StartFrom",
      input: "choice",
      label: "Start from",
      help: "For a new script or collection. Now skips the existing documents; a reset sends them.",
      choices: { Beginning: "The beginning", Now: "Now" } satisfies Record<Schemas["EtlStartFrom"], string>,
    },
    GUARANTEE_SETTING,
  ],
};

const buildTextFilesForm = (task: TaskOf<"TextFiles">): TaskForm<keyof typeof task> => ({
  sections: [
    {
      title: "Files",
      settings: [
        ...buildDirectorySettings(task, "Its subfolders are read too."),
        {
          key: "Pattern",
          input: "text",
          label: "Name pattern",
          placeholder: "*",
          help: "Such as *.csv, in any letter case. With a / it matches the path below the folder.",
          wide: true,
        },
        {
          key: "Encoding",
          input: "text",
          label: "Encoding",
          placeholder: "utf-8",
          suggestions: ["utf-8", "utf-16le", "utf-16be", "windows-1252", "iso-8859-2", "shift_jis", "gb18030"],
          help: "A byte order mark overrides it.",
        },
        {
          key: "SkipLines",
          input: "number",
          label: "Lines to skip",
          minimum: 0,
          maximum: 2 ** 32 - 1,
          help: "At the start of each file.",
        },
      ],
    },
  ],
  topic: buildTopicSetting(
    task,
    "The value is the line, and the key is the file’s URL and the offset of the line’s end.",
  ),
  advanced: [
    {
      key: "BatchSize",
      input: "number",
      label: "Batch size",
      unit: "lines",
      minimum: 1,
      maximum: 1_000_000,
      help: "The most in one transaction.",
    },
    {
      key: "MaxLineBytes",
      input: "number",
      label: "Longest line",
      unit: "bytes",
      minimum: 1,
      maximum: 2 ** 24,
      help: "A longer one is parked.",
    },
    {
      key: "FinishedAfterSeconds",
      input: "number",
      label: "A file is finished after",
      ...DURATION_RANGE,
      help: "Its last line is then sent, even without a line break.",
    },
    {
      key: "PollSeconds",
      input: "number",
      label: "List the bucket every",
      ...DURATION_RANGE,
      hidden: task.Storage === null,
    },
    GUARANTEE_SETTING,
  ],
});

const buildKinesisForm = (task: TaskOf<"Kinesis">): TaskForm<keyof typeof task> => ({
  sections: [
    {
      title: "Stream",
      settings: [
        {
          key: "Kinesis",
          input: "connection",
          type: "Kinesis",
          label: "Kinesis connection string",
          requiredMessage: CONNECTION_REQUIRED_MESSAGE,
        },
        {
          key: "Stream",
          input: "text",
          label: "Stream name",
          help: "The credentials need kinesis:ListShards, GetShardIterator and GetRecords.",
          wide: true,
          requiredMessage: "Enter the stream’s name.",
        },
        {
          key: "StartPosition",
          input: "choice",
          label: "Start position",
          help: "It counts at the first start, and after a reset.",
          choices: {
            TrimHorizon: "The oldest record",
            Latest: "New records only",
            AtTimestamp: "A point in time",
          } satisfies Record<Schemas["StartPosition"], string>,
        },
        {
          key: "StartTime",
          input: "time",
          label: "Start time",
          help: "In UTC.",
          requiredMessage: "Enter a date and a time.",
          hidden: task.StartPosition !== "AtTimestamp",
        },
      ],
    },
  ],
  topic: buildTopicSetting(task, "The value is the record’s data, and the key is its partition key."),
  advanced: [GUARANTEE_SETTING],
});

const CONSISTENCY_LABELS: Record<Schemas["Consistency"], string> = {
  Any: "ANY",
  One: "ONE",
  Two: "TWO",
  Three: "THREE",
  Quorum: "QUORUM",
  All: "ALL",
  LocalOne: "LOCAL_ONE",
  LocalQuorum: "LOCAL_QUORUM",
  EachQuorum: "EACH_QUORUM",
};

const CASSANDRA_FORM: TaskForm<keyof TaskOf<"Cassandra">> = {
  sections: [
    {
      title: "Tables",
      settings: [
        {
          key: "Cassandra",
          input: "connection",
          type: "Cassandra",
          label: "Cassandra connection string",
          requiredMessage: CONNECTION_REQUIRED_MESSAGE,
        },
        {
          key: "Keyspace",
          input: "text",
          label: "Keyspace",
          wide: true,
          requiredMessage: "Enter a keyspace.",
        },
        {
          key: "Kcql",
          input: "code",
          language: kcql,
          label: "KCQL",
          placeholder: "INSERT INTO orders SELECT id, qty AS quantity, customer.name FROM orders-topic",
          help:
            "INSERT INTO table SELECT field [AS column], … FROM topic [IGNORE field, …] [TTL=seconds], with ; between " +
            "statements. A field is a, a.b, a.* or *. Saving checks the tables and the columns.",
          requiredMessage: "Write at least one statement.",
        },
      ],
    },
    {
      title: "Writes",
      settings: [
        { key: "Consistency", input: "choice", label: "Consistency level", choices: CONSISTENCY_LABELS },
        {
          key: "ErrorPolicy",
          input: "choice",
          label: "On a bad record",
          help: "An outage is always retried.",
          choices: {
            Park: "Park it, and go on",
            Retry: "Retry it until it goes through",
            Stop: "Stop the task",
          } satisfies Record<Schemas["ErrorPolicy"], string>,
        },
        {
          key: "DeleteOnTombstone",
          input: "flag",
          label: "Delete on a tombstone",
          help: "A null value deletes the row that its key names. Otherwise it is a bad record.",
        },
        {
          key: "KeepAbsentColumns",
          input: "flag",
          label: "Keep absent columns",
          help: "A column that a message lacks keeps its value. Otherwise it becomes null.",
        },
      ],
    },
  ],
  advanced: [],
};

const buildObjectStorageForm = (task: TaskOf<"ObjectStorage">): TaskForm<keyof typeof task> => ({
  sections: [
    {
      title: "Objects",
      settings: [
        ...buildDirectorySettings(task, "Objects go under topics/ in it."),
        { key: "Topics", input: "topics", label: "Topics", wide: true, requiredMessage: "Type at least one topic." },
        {
          key: "Partitioning",
          input: "choice",
          label: "Time folders",
          help: "By the message’s timestamp, in UTC.",
          choices: { Hourly: "Hourly", Daily: "Daily" } satisfies Record<Schemas["Partitioning"], string>,
        },
        { key: "SkipTombstones", input: "flag", label: "Skip tombstones", help: "Otherwise they are parked." },
      ],
    },
    {
      title: "Write objects at the first of these limits",
      settings: [
        {
          key: "FlushRecords",
          input: "number",
          label: "Messages held",
          minimum: 1,
          maximum: 10_000_000,
          help: "Over all topics and partitions.",
        },
        {
          key: "FlushBytes",
          input: "number",
          label: "Size held",
          unit: "bytes",
          minimum: 1,
          maximum: 2 ** 30,
          help: "The task needs up to three times this in memory.",
        },
        { key: "FlushSeconds", input: "number", label: "Longest wait", ...DURATION_RANGE },
      ],
    },
  ],
  advanced: [],
});

export function buildTaskForm(task: EditableTask): TaskForm {
  switch (task.TaskType) {
    case "QueueEtl":
      return ETL_FORM;
    case "QueueSink":
      return { sections: [], advanced: [] };
    case "TextFiles":
      return buildTextFilesForm(task);
    case "Kinesis":
      return buildKinesisForm(task);
    case "Cassandra":
      return CASSANDRA_FORM;
    case "ObjectStorage":
      return buildObjectStorageForm(task);
  }
}

export function listSettings({ sections, topic, advanced }: TaskForm): Setting[] {
  return [...sections.flatMap(({ settings }) => settings), ...(topic ? [topic] : []), ...advanced];
}

// The initial value of each task type, equal to the server's defaults.

import type { Formats, TaskOf } from "../../api/tasks";
import type { EditableTaskType } from "../../tasks/taskTypes";

export const DEFAULT_FORMATS: Formats = {
  Input: null,
  Output: null,
  SchemaRegistry: null,
  Schema: null,
  LookUpOnly: false,
};

const COMMON_DEFAULTS = {
  TaskId: 0,
  Revision: null,
  Name: "",
  ConnectionStringName: "",
  Disabled: false,
  Format: DEFAULT_FORMATS,
};
const RAVENDB_DEFAULTS = { BrokerType: "Kafka", MentorNode: null, PinToMentorNode: false } as const;
const SOURCE_DEFAULTS = { Topic: "", Script: null, Guarantee: "ExactlyOnce" } as const;

export const DEFAULT_TASKS: { [Type in EditableTaskType]: TaskOf<Type> } = {
  QueueEtl: {
    TaskType: "QueueEtl",
    ...COMMON_DEFAULTS,
    ...RAVENDB_DEFAULTS,
    Transforms: [],
    Queues: [],
    Guarantee: "ExactlyOnce",
    KeepKeyOrder: null,
    Changes: "EveryVersion",
    StartFrom: "Beginning",
    EtlType: "Queue",
    AllowEtlOnNonEncryptedChannel: false,
    SkipAutomaticQueueDeclaration: false,
  },
  QueueSink: { TaskType: "QueueSink", ...COMMON_DEFAULTS, ...RAVENDB_DEFAULTS, Scripts: [] },
  TextFiles: {
    TaskType: "TextFiles",
    ...COMMON_DEFAULTS,
    ...SOURCE_DEFAULTS,
    Storage: null,
    Folder: "",
    Pattern: "*",
    Encoding: "utf-8",
    SkipLines: 0,
    BatchSize: 65_536,
    MaxLineBytes: 1_000_000,
    FinishedAfterSeconds: 10,
    PollSeconds: 5,
  },
  Kinesis: {
    TaskType: "Kinesis",
    ...COMMON_DEFAULTS,
    ...SOURCE_DEFAULTS,
    Kinesis: "",
    Stream: "",
    StartPosition: "TrimHorizon",
    StartTime: null,
  },
  Cassandra: {
    TaskType: "Cassandra",
    ...COMMON_DEFAULTS,
    Cassandra: "",
    Keyspace: "",
    Kcql: "",
    Consistency: "LocalQuorum",
    ErrorPolicy: "Park",
    DeleteOnTombstone: false,
    KeepAbsentColumns: false,
  },
  ObjectStorage: {
    TaskType: "ObjectStorage",
    ...COMMON_DEFAULTS,
    Storage: null,
    Folder: "",
    Topics: [],
    Partitioning: "Hourly",
    FlushRecords: 100_000,
    FlushBytes: 32 * 2 ** 20,
    FlushSeconds: 60,
    SkipTombstones: false,
  },
};

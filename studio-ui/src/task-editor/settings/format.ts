// The settings of a task's `Format`.

import { json } from "@codemirror/lang-json";

import type { Schemas } from "../../api/client";
import type { Formats } from "../../api/tasks";
import type { EditableTask } from "../../tasks/taskTypes";
import type { Setting } from "./setting";

type Format = Schemas["Format"];

const FORMAT_LABELS: Record<Format, string> = { Json: "JSON", Bytes: "Bytes", Avro: "Avro" };
const JSON_LANGUAGE = json();

const hasScript = (task: EditableTask) => task.TaskType === "QueueEtl" || ("Script" in task && task.Script !== null);

/** Mirrors the server's rule for a null `Format.Input`. */
function getDefaultInput(task: EditableTask): Format {
  const { Output } = task.Format;
  if (task.TaskType === "ObjectStorage") return Output === "Bytes" ? "Bytes" : "Json";
  const isConverted = !hasScript(task) && Output !== null && Output !== "Bytes";
  return "Script" in task && !isConverted ? "Bytes" : "Json";
}

export const getInputFormat = (task: EditableTask) => task.Format.Input ?? getDefaultInput(task);

const getDefaultOutput = (task: EditableTask): Format => (hasScript(task) ? "Json" : getInputFormat(task));

/**
 * Returns the `Format` with which `changedTask` reads and writes the same formats as `task`. The defaults depend on
 * whether there is a script, so a format whose default would change is made explicit.
 */
export function preserveFormats(task: EditableTask, changedTask: EditableTask): Formats {
  const format = { ...task.Format };
  if (getInputFormat(changedTask) !== getInputFormat(task)) format.Input = getInputFormat(task);
  if (format.Output === null && getDefaultOutput(changedTask) !== getDefaultOutput(task)) {
    format.Output = getDefaultOutput(task);
  }
  return format;
}

const buildChoices = (defaultFormat: Format) => ({ "": `Default (${FORMAT_LABELS[defaultFormat]})`, ...FORMAT_LABELS });

export function buildFormatSettings(task: EditableTask): Setting<keyof Formats>[] {
  const { TaskType: type, Format: format } = task;
  // An object-storage task writes Avro input with the input's own schemas.
  const writesAvro = format.Output === "Avro" && !(type === "ObjectStorage" && format.Input === "Avro");
  return [
    {
      key: "Input",
      input: "choice",
      label: "Input format",
      help: type === "ObjectStorage" ? undefined : "Bytes are read as { Text }, or as { Base64 } if not UTF-8.",
      choices: buildChoices(getDefaultInput(task)),
      hidden: type === "QueueEtl",
    },
    {
      key: "Output",
      input: "choice",
      label: "Output format",
      help:
        type === "ObjectStorage"
          ? "JSON Lines, a value a line, or Avro container files."
          : "For bytes, a script gives { Text } or { Base64 }.",
      choices: buildChoices(getDefaultOutput(task)),
      hidden: type === "QueueSink" || type === "Cassandra",
    },
    {
      key: "SchemaRegistry",
      input: "connection",
      type: "SchemaRegistry",
      label: "Schema registry",
      requiredMessage: "Avro needs a schema registry.",
      hidden: format.Input !== "Avro" && format.Output !== "Avro",
    },
    {
      key: "Schema",
      input: "code",
      language: JSON_LANGUAGE,
      label: "Avro schema",
      placeholder: '{"type": "record", "name": "Order", "fields": [{"name": "Id", "type": "string"}]}',
      help: "It is registered under <topic>-value. Without one, the task writes with that subject’s latest schema.",
      hidden: !writesAvro,
    },
    {
      key: "LookUpOnly",
      input: "flag",
      label: "Only look the schema up, and never register it",
      wide: true,
      hidden: !writesAvro,
    },
  ];
}

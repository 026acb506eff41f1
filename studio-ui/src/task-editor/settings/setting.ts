// The declarative description of a task's setting, with its validation and normalization.

import type { Extension } from "@codemirror/state";

import type { ConnectionType } from "../../api/connections";
import { parseNumber, type NumberRange } from "./numbers";

type Control =
  | { input: "text"; placeholder?: string; suggestions?: string[] }
  | ({ input: "number" } & NumberRange)
  | { input: "flag" }
  | { input: "time" }
  | { input: "topics" }
  /** `choices` maps each value to its label. The value "" represents null. */
  | { input: "choice"; choices: Record<string, string> }
  | { input: "connection"; type: ConnectionType; emptyLabel?: string }
  | { input: "code"; language: Extension; placeholder: string };

export type Setting<Key extends string = string> = Control & {
  /** The JSON key in the API. */
  key: Key;
  label: string;
  help?: string;
  wide?: boolean;
  /** The error message for an empty value. If undefined, the setting is optional. */
  requiredMessage?: string;
  /** Whether the other settings make this one inapplicable. See `normalizeValue` for the value that is saved. */
  hidden?: boolean;
};

export type SettingValues = Record<string, unknown>;

export interface SettingError {
  message: string;
  /** The 1-based line of the error in the value of a "code" setting. */
  line?: number;
}

/** The error of each invalid setting, by `Setting.key`. */
export type SettingErrors = Partial<Record<string, SettingError>>;

const isEmpty = (value: unknown) => String(value ?? "").trim() === "";

function validateValue(setting: Setting, value: unknown): string | undefined {
  if (setting.hidden) return undefined;
  if (isEmpty(value)) return setting.requiredMessage;
  return setting.input === "number" ? parseNumber(String(value), setting).error : undefined;
}

/** Returns the errors that can be detected without the server. */
export function validateValues(settings: Setting[], values: SettingValues): SettingErrors {
  const errors: SettingErrors = {};
  for (const setting of settings) {
    const message = validateValue(setting, values[setting.key]);
    if (message) errors[setting.key] = { message };
  }
  return errors;
}

function normalizeValue(setting: Setting, value: unknown, initialValue: unknown, defaultValue: unknown): unknown {
  // The server ignores an inapplicable number, but rejects any other inapplicable setting that differs from its
  // default.
  if (setting.hidden) return setting.input === "number" ? initialValue : defaultValue;
  if (value === initialValue) return value;
  switch (setting.input) {
    case "number":
      // Invalid text blocks saving, so its replacement is sent only in dry runs.
      return isEmpty(value) ? defaultValue : (parseNumber(String(value), setting).value ?? initialValue);
    case "text":
      return isEmpty(value) ? defaultValue : String(value).trim();
    case "code":
      return isEmpty(value) ? defaultValue : value;
    default:
      return value;
  }
}

/** Returns `values` as they are saved. Members that are not in `settings` are unchanged. */
export function normalizeValues<T extends SettingValues>(
  settings: Setting[],
  values: T,
  initial: SettingValues,
  defaults: SettingValues,
): T {
  const entries = settings.map((setting) => {
    const { key } = setting;
    return [key, normalizeValue(setting, values[key], initial[key], defaults[key])];
  });
  return { ...values, ...Object.fromEntries(entries) };
}

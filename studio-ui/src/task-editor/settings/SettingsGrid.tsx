// Renders an input for each `Setting` of a list.

import { Autocomplete, Checkbox, Input, Paper, Select, Text, TextInput } from "@mantine/core";
import { useMemo, type ComponentProps } from "react";

import { ConnectionPicker } from "../../connections/ConnectionPicker";
import { CodeEditor } from "../../editor/CodeEditor";
import { formatCount } from "../../text";
import { NamesInput } from "../../ui/NamesInput";
import { scrollIntoView } from "../../ui/states";
import { parseNumber } from "./numbers";
import type { SettingErrors, Setting, SettingValues } from "./setting";

/** The length of `YYYY-MM-DDThh:mm:ss`. */
const DATE_TIME_LENGTH = 19;

const INPUT_WRAPPER_ORDER: Input.Wrapper.Props["inputWrapperOrder"] = ["label", "input", "error", "description"];

export interface FormBinding {
  values: SettingValues;
  defaults: SettingValues;
  errors: SettingErrors;
  onChange: (changes: SettingValues) => void;
}

export function SettingsGrid({ settings, ...binding }: FormBinding & { settings: Setting[] }) {
  const visibleSettings = settings.filter(({ hidden }) => !hidden);
  return (
    <div className="settings">
      {visibleSettings.map((setting) => (
        <SettingInput key={setting.key} setting={setting} {...binding} />
      ))}
    </div>
  );
}

function SettingInput({ setting, values, defaults, errors, onChange }: FormBinding & { setting: Setting }) {
  const { key, label, help, wide } = setting;
  const value = values[key];
  const message = errors[key]?.message;
  const text = typeof value === "string" ? value : "";
  const setValue = (newValue: unknown) => onChange({ [key]: newValue });
  const error = message && (
    <span role="alert" ref={scrollIntoView}>
      {message}
    </span>
  );
  const className = wide ? "two-columns" : undefined;
  const sharedProps = { label, description: help, error, className, inputWrapperOrder: INPUT_WRAPPER_ORDER };

  switch (setting.input) {
    case "text": {
      const { placeholder, suggestions } = setting;
      const props = { ...sharedProps, placeholder, value: text, spellCheck: false };
      return suggestions ? (
        <Autocomplete {...props} data={suggestions} filter={({ options }) => options} onChange={setValue} />
      ) : (
        <TextInput {...props} onChange={(event) => setValue(event.target.value)} />
      );
    }
    case "number": {
      // `value` is a number until the user edits it, and then the typed text.
      const typedText = typeof value === "number" ? formatCount(value) : text;
      const parsedValue = parseNumber(typedText, setting).value;
      const isConverted = parsedValue !== undefined && /[a-z]/i.test(typedText);
      const conversion = isConverted ? `= ${[formatCount(parsedValue), setting.unit].join(" ").trim()}. ` : "";
      return (
        <TextInput
          {...sharedProps}
          description={conversion + (help ?? "")}
          placeholder={formatCount(Number(defaults[key]))}
          rightSection={!isConverted && <Text className="help">{setting.unit}</Text>}
          rightSectionWidth={44}
          rightSectionPointerEvents="none"
          spellCheck={false}
          value={typedText}
          onChange={(event) => setValue(event.target.value)}
        />
      );
    }
    case "flag":
      return (
        <Checkbox
          label={label}
          description={help}
          error={error}
          className={className ?? "align-with-input"}
          checked={value === true}
          onChange={(event) => setValue(event.target.checked)}
        />
      );
    case "time":
      return (
        <TextInput
          {...sharedProps}
          type="datetime-local"
          step={1}
          max="9999-12-31T23:59:59"
          defaultValue={text.slice(0, DATE_TIME_LENGTH)}
          onChange={({ target }) => setValue(target.value ? new Date(target.valueAsNumber).toISOString() : null)}
        />
      );
    case "topics":
      return (
        <NamesInput
          caseSensitive
          {...sharedProps}
          placeholder="Type a topic"
          value={value as string[]}
          onChange={setValue}
        />
      );
    case "choice":
      return (
        <Select
          {...sharedProps}
          data={Object.entries(setting.choices).map(([choice, name]) => ({ value: choice, label: name }))}
          value={String(value ?? defaults[key] ?? "")}
          onChange={(choice) => setValue(choice || null)}
        />
      );
    case "connection":
      return (
        <ConnectionPicker
          className="two-columns"
          type={setting.type}
          emptyLabel={setting.emptyLabel}
          help={help}
          label={label}
          error={error}
          value={text}
          onChange={setValue}
        />
      );
    case "code":
      return (
        <Input.Wrapper {...sharedProps} className="full-width" size="xs" labelElement="div">
          <CodeInput
            label={label}
            language={setting.language}
            placeholder={setting.placeholder}
            errorMessage={message}
            errorLine={errors[key]?.line}
            value={text}
            onChange={setValue}
          />
        </Input.Wrapper>
      );
  }
}

interface CodeInputProps extends Omit<ComponentProps<typeof CodeEditor>, "height"> {
  errorMessage?: string;
  /** The 1-based line to underline. */
  errorLine?: number;
}

function CodeInput({ errorMessage, errorLine, ...editorProps }: CodeInputProps) {
  const diagnostic = useMemo(
    () => (errorMessage && errorLine ? { message: errorMessage, line: errorLine } : undefined),
    [errorMessage, errorLine],
  );
  return (
    <Paper radius="sm" p={1} mb={5} bd={errorMessage ? "1px solid var(--mantine-color-error)" : undefined}>
      <CodeEditor {...editorProps} height={140} diagnostic={diagnostic} />
    </Paper>
  );
}

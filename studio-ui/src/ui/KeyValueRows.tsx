// An editable list of key-value pairs.

import { Autocomplete, Group, Stack, TextInput } from "@mantine/core";
import { X } from "lucide-react";
import type { ReactNode } from "react";

import { isSameName } from "../text";
import { IconButton } from "./buttons";
import { AddRowButton } from "./rows";

export type KeyValuePair = [key: string, value: string];

/** Whether the key at `index` also occurs at a lower index, ignoring case. */
export function isDuplicateKey(pairs: KeyValuePair[], index: number): boolean {
  const key = pairs[index]?.[0].trim();
  if (!key) return false;
  return pairs.slice(0, index).some(([otherKey]) => isSameName(otherKey.trim(), key));
}

interface ValueInputProps {
  "aria-label": string;
  placeholder: string;
  flex: number;
  value: string;
  onChange: (value: string) => void;
}

const renderTextInput = (_key: string, { onChange, ...inputProps }: ValueInputProps) => (
  <TextInput {...inputProps} autoComplete="off" onChange={(event) => onChange(event.target.value)} />
);

interface Props {
  /** The noun for one pair in labels, such as "option". */
  itemNoun: string;
  suggestedKeys: string[];
  renderValue?: (key: string, inputProps: ValueInputProps) => ReactNode;
  pairs: KeyValuePair[];
  onChange: (pairs: KeyValuePair[]) => void;
}

export function KeyValueRows({ itemNoun, suggestedKeys, renderValue = renderTextInput, pairs, onChange }: Props) {
  return (
    <Stack gap={6} align="start">
      {pairs.map(([key, value], index) => (
        <Group key={index} gap={6} w="100%" wrap="nowrap" align="start">
          <Autocomplete
            aria-label={`Key of ${itemNoun} ${index + 1}`}
            placeholder="Key"
            flex={1}
            data={suggestedKeys}
            error={isDuplicateKey(pairs, index) && "This key is already set above."}
            value={key}
            onChange={(text) => onChange(pairs.with(index, [text, value]))}
          />
          {renderValue(key, {
            "aria-label": `Value of ${itemNoun} ${index + 1}`,
            placeholder: "Value",
            flex: 1,
            value,
            onChange: (text) => onChange(pairs.with(index, [key, text])),
          })}
          <IconButton
            icon={X}
            label={`Remove ${itemNoun} ${index + 1}`}
            onClick={() => onChange(pairs.toSpliced(index, 1))}
          />
        </Group>
      ))}
      <AddRowButton itemNoun={itemNoun} onClick={() => onChange([...pairs, ["", ""]])} />
    </Stack>
  );
}

// An input for a list of distinct names.

import { TagsInput, type TagsInputProps } from "@mantine/core";

interface Props extends TagsInputProps {
  /** Kafka's topic names are case-sensitive, and collection names are not. */
  caseSensitive: boolean;
  onChange: (names: string[]) => void;
}

/** Wraps `TagsInput`, which always ignores case and does not trim the text that it commits on blur. */
export function NamesInput({ caseSensitive, onChange, ...inputProps }: Props) {
  const getKey = (name: string) => (caseSensitive ? name : name.toLowerCase()).trim();
  const existingNames = [...(inputProps.value ?? []), ...(inputProps.data ?? [])];
  const trimIfTyped = (name: string) => (existingNames.includes(name) ? name : name.trim());
  return (
    <TagsInput
      {...inputProps}
      isDuplicate={(name, names) => names.some((other) => getKey(other) === getKey(name))}
      onChange={(names) => onChange(names.map(trimIfTyped).filter(Boolean))}
    />
  );
}

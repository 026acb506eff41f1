// The input for the value of a connection option.

import { Textarea, TextInput, type TextInputProps } from "@mantine/core";
import { useState, type ChangeEvent, type ClipboardEvent } from "react";

interface Props extends Pick<TextInputProps, "label" | "aria-label" | "placeholder" | "flex" | "rightSection"> {
  secret?: boolean;
  multiline?: boolean;
  /** The server holds a secret for this option, which an empty `value` keeps. */
  hasStoredSecret: boolean;
  value: string;
  onChange: (value: string) => void;
}

const hasMultipleLines = (text: string) => /[\r\n]/.test(text.trim());

/** An `<input>` drops line breaks, so a multi-line value is rendered in a `<textarea>`. */
export function OptionValueInput({ secret, multiline, hasStoredSecret, value, onChange, ...inputProps }: Props) {
  const [hasPastedLines, setHasPastedLines] = useState(false);
  const isMasked = secret || hasStoredSecret || value.includes("PRIVATE KEY");
  const sharedProps = {
    ...inputProps,
    placeholder: hasStoredSecret ? "Saved. Type to replace it" : inputProps.placeholder,
    autoComplete: isMasked ? "new-password" : "off",
    spellCheck: false,
    value,
    onChange: (event: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>) => onChange(event.target.value),
  };

  function handlePaste(event: ClipboardEvent<HTMLInputElement>) {
    const pastedText = event.clipboardData.getData("text/plain");
    if (!hasMultipleLines(pastedText)) return;
    event.preventDefault();
    const { selectionStart, selectionEnd } = event.currentTarget;
    onChange(value.slice(0, selectionStart ?? 0) + pastedText + value.slice(selectionEnd ?? 0));
    setHasPastedLines(true);
  }

  if (multiline || hasPastedLines || value.includes("\n")) {
    return (
      <Textarea
        {...sharedProps}
        className="full-width"
        classNames={{ input: isMasked ? "mono masked" : "mono" }}
        autoFocus={hasPastedLines}
        autosize
        minRows={1}
        maxRows={5}
      />
    );
  }
  return <TextInput {...sharedProps} type={isMasked ? "password" : "text"} onPaste={handlePaste} />;
}

// The code editor of a script, with a syntax sample for its task type.

import type { Extension } from "@codemirror/state";
import { Button, Group, Input, Paper } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import type { ReactNode } from "react";

import { CodeEditor, type Diagnostic } from "../../editor/CodeEditor";
import { Copyable } from "../../ui/Copyable";
import { SYNTAX_SAMPLES } from "./samples";

/** The completions and the error location that a dry run provides to the editor. */
export interface EditorFeedback {
  language: Extension;
  diagnostic?: Diagnostic;
}

interface Props {
  type: keyof typeof SYNTAX_SAMPLES;
  feedback: EditorFeedback;
  height: string | number;
  error?: string;
  value: string;
  onChange: (script: string) => void;
  /** Controls for the row above the editor. */
  children?: ReactNode;
}

export function ScriptEditor({ type, feedback, error, children, ...editorProps }: Props) {
  const [isSampleVisible, sampleDisclosure] = useDisclosure();
  return (
    <>
      <Group gap="md">
        {children}
        <Button
          variant="subtle"
          size="compact-xs"
          ml="auto"
          aria-expanded={isSampleVisible}
          onClick={sampleDisclosure.toggle}
        >
          Syntax sample
        </Button>
      </Group>
      {isSampleVisible && <Copyable contentName="the sample" text={SYNTAX_SAMPLES[type]} />}
      <Paper radius="sm" p={1}>
        <CodeEditor
          label="Script text"
          language={feedback.language}
          diagnostic={feedback.diagnostic}
          {...editorProps}
        />
      </Paper>
      {error && <Input.Error role="alert">{error}</Input.Error>}
    </>
  );
}

// The sign-in instructions that a secured server shows to an unauthenticated browser.

import { Code, Container, Paper, Stack, Text, Title } from "@mantine/core";

import { formatSentence } from "../text";
import { Copyable } from "../ui/Copyable";
import { Brand } from "./Sidebar";

export function SignIn({ error }: { error: Error }) {
  return (
    <Container component="main" size={600} mt={100}>
      <title>Sign in · Docflume</title>
      <Paper p="xl">
        <Stack gap="sm">
          <Brand />
          <Title order={1}>Sign in</Title>
          <Text size="sm">
            Run this on the server’s machine, and open the link that it prints. The link works once, within ten minutes.
          </Text>
          <Copyable contentName="the command" text={`docflume cert login admin --url ${location.origin}`} />
          <Text size="sm">
            Here <Code>admin</Code> is the name of a client. If there is none yet, issue one first:
          </Text>
          <Copyable contentName="the command" text="docflume cert issue admin --role '*=admin'" />
          <Text size="sm">
            Both take <Code>--data</Code> if the server’s data is in another folder. You can also import the client’s{" "}
            <Code>.pfx</Code> file into this browser.
          </Text>
          <Text size="xs" c="dimmed">
            {formatSentence(error.message)}
          </Text>
        </Stack>
      </Paper>
    </Container>
  );
}

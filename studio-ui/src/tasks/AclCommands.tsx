// Shows the commands that grant a task's Kafka ACLs, and checks its access.

import { Alert, Button, Checkbox, Group, Stack, Text, TextInput, Title } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { CircleAlert, CircleCheck } from "lucide-react";
import { useState } from "react";

import type { Schemas } from "../api/client";
import { buildAclsQuery, checkTask } from "../api/tasks";
import { ConnectionTestResult } from "../connections/useConnectionTest";
import { useDatabase } from "../paths";
import { formatSentence } from "../text";
import { Copyable } from "../ui/Copyable";
import { ErrorAlert } from "../ui/states";

const INPUT_DEBOUNCE_MILLISECONDS = 200;

export function AclCommands({ taskId }: { taskId: number }) {
  const database = useDatabase();
  const [inputs, setInputs] = useState({ principal: "", commandConfig: "" });
  const [isPrefixed, setIsPrefixed] = useState(false);
  const [debouncedInputs] = useDebouncedValue(inputs, INPUT_DEBOUNCE_MILLISECONDS);
  const principalName = debouncedInputs.principal.trim();
  const principal = principalName.includes(":") ? principalName : `User:${principalName}`;
  const commandConfig = debouncedInputs.commandConfig.trim() || undefined;
  const acls = useQuery({
    ...buildAclsQuery(database, taskId, principal, commandConfig),
    enabled: principalName !== "",
    placeholderData: keepPreviousData,
  });
  const checkMutation = useMutation({ mutationFn: () => checkTask(database, taskId) });
  const commands = principalName && acls.data?.[isPrefixed ? "PrefixedCommands" : "Commands"].join("\n");

  return (
    <Stack component="section" aria-label="Kafka ACLs" className="top-border" p="md" gap="xs">
      <Group gap="xs">
        <Title order={3} mr="xs">
          Kafka ACLs
        </Title>
        <TextInput
          aria-label="Principal"
          placeholder="Principal, such as User:docflume"
          w={240}
          value={inputs.principal}
          onChange={(event) => setInputs({ ...inputs, principal: event.target.value })}
        />
        <TextInput
          aria-label="Command config file"
          placeholder="--command-config file (optional)"
          w={240}
          value={inputs.commandConfig}
          onChange={(event) => setInputs({ ...inputs, commandConfig: event.target.value })}
        />
        <Checkbox
          label="Cover future scripts too"
          checked={isPrefixed}
          onChange={(event) => setIsPrefixed(event.target.checked)}
        />
        <Button variant="default" ml="auto" loading={checkMutation.isPending} onClick={() => checkMutation.mutate()}>
          Check access
        </Button>
      </Group>
      <ErrorAlert error={acls.error ?? checkMutation.error} />
      {checkMutation.data && <AccessCheckResult result={checkMutation.data} />}
      {commands && (
        <Copyable contentName="the commands" text={commands}>
          <Stack gap={6}>
            {commands.split("\n").map((command) => (
              <pre key={command} className="mono">
                {command}
              </pre>
            ))}
          </Stack>
        </Copyable>
      )}
      <Text size="xs" c="dimmed">
        {commands
          ? acls.data?.Notes.join(" ")
          : "Enter whom the task connects as, to get the commands that grant it access."}
      </Text>
    </Stack>
  );
}

function AccessCheckResult({ result }: { result: Schemas["TaskTest"] }) {
  const grantErrors = result.Grants.flatMap((grant) => grant.Problem ?? []);
  const errors = [...new Set([...grantErrors, ...result.Problems])];
  const errorColor = result.Success ? "yellow" : "red";
  const isAllowed = errors.length === 0;
  const isReachable = result.Connection.Success;
  return (
    <>
      {!isReachable && <ConnectionTestResult test={result.Connection} />}
      {(isReachable || !isAllowed) && (
        <Alert color={isAllowed ? "green" : errorColor} icon={isAllowed ? <CircleCheck /> : <CircleAlert />}>
          {isAllowed && "Kafka is reachable, and allows all that the task needs."}
          {errors.map((message) => (
            <div key={message}>{formatSentence(message)}</div>
          ))}
        </Alert>
      )}
      {result.Warnings.map((warning) => (
        <Text key={warning} size="xs" c="var(--code-number)">
          {formatSentence(warning)}
        </Text>
      ))}
    </>
  );
}

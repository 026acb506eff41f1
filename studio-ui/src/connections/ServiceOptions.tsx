// The editor for the options of a connection string other than Kafka's.

import { Divider, SimpleGrid, Stack, Text } from "@mantine/core";
import { X } from "lucide-react";

import { IconButton } from "../ui/buttons";
import { getOptionGroups, hasStoredSecret, type ConnectionForm } from "./form";
import { OptionValueInput } from "./OptionValueInput";
import type { ServiceOption } from "./services";

interface Props {
  form: ConnectionForm;
  onChange: (changes: Partial<ConnectionForm>) => void;
}

export function ServiceOptions({ form, onChange }: Props) {
  return (
    <>
      {getOptionGroups(form).map(({ title, help, options }) => (
        <Stack key={title} role="group" aria-label={title} gap={4}>
          <Divider label={title} labelPosition="left" />
          <SimpleGrid cols={{ base: 1, xs: 2 }} spacing="sm" verticalSpacing={6}>
            {options.map((option) => (
              <OptionField key={option.key} option={option} form={form} onChange={onChange} />
            ))}
          </SimpleGrid>
          {help && <Text className="help">{help}</Text>}
        </Stack>
      ))}
      {form.storedSecretKeys.length > 0 && (
        <Text size="xs" c="dimmed">
          Enter each saved secret again if you change the address or an option that is no secret.
        </Text>
      )}
    </>
  );
}

function OptionField({ option: { key, ...inputProps }, form, onChange }: Props & { option: ServiceOption }) {
  const isStored = hasStoredSecret(form, key);
  const removeSecret = () => onChange({ storedSecretKeys: form.storedSecretKeys.filter((other) => other !== key) });
  return (
    <OptionValueInput
      {...inputProps}
      hasStoredSecret={isStored}
      rightSection={
        isStored && <IconButton icon={X} label={`Remove the saved ${inputProps.label}`} onClick={removeSecret} />
      }
      value={form.fields[key] ?? ""}
      onChange={(value) => onChange({ fields: { ...form.fields, [key]: value } })}
    />
  );
}

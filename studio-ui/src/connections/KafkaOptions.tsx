// The editor for the librdkafka options of a Kafka connection string.

import { Stack } from "@mantine/core";

import { KeyValueRows, type KeyValuePair } from "../ui/KeyValueRows";
import { RowsLabel } from "../ui/rows";
import { hasStoredSecret, type ConnectionForm } from "./form";
import { OptionValueInput } from "./OptionValueInput";

const COMMON_KEYS = [
  "security.protocol",
  "sasl.mechanism",
  "sasl.username",
  "sasl.password",
  "ssl.ca.location",
  "compression.type",
  "linger.ms",
  "message.max.bytes",
];

/** Matches the keys whose values the server treats as secrets. */
const SECRET_KEY_PATTERN =
  /password|passphrase|secret|key\.pem|ssl_key|\.config|\.extensions|jwt|_token|(account|private)_key/i;
const MULTILINE_KEY_PATTERN = /\.pem\s*$/i;

export function KafkaOptions({ form, onChange }: { form: ConnectionForm; onChange: (rows: KeyValuePair[]) => void }) {
  return (
    <Stack gap={6}>
      <RowsLabel label="Options" help="librdkafka’s properties." />
      <KeyValueRows
        itemNoun="option"
        suggestedKeys={COMMON_KEYS}
        pairs={form.rows}
        onChange={onChange}
        renderValue={(key, inputProps) => (
          <OptionValueInput
            {...inputProps}
            secret={SECRET_KEY_PATTERN.test(key)}
            multiline={MULTILINE_KEY_PATTERN.test(key)}
            hasStoredSecret={hasStoredSecret(form, key)}
          />
        )}
      />
    </Stack>
  );
}

// The form state of a connection string, and its conversion from and to the API's type.

import { getAddress, getOptions, STORED_SECRET, type Connection, type ConnectionString } from "../api/connections";
import type { KeyValuePair } from "../ui/KeyValueRows";
import { findService, KAFKA, type Service, type ServiceOption } from "./services";

export interface ConnectionForm {
  name: string;
  service: Service;
  address: string;
  /** The options, if `service` is Kafka. */
  rows: KeyValuePair[];
  /** The options of any other service, by lower-case key. */
  fields: Record<string, string>;
  /** The lower-case keys of the secrets that the server holds. An empty value for one of them keeps its secret. */
  storedSecretKeys: string[];
  useCertificate: boolean;
  /** The connection string as it was loaded. Members that the form does not edit are saved from it. */
  original?: ConnectionString;
}

export function createEmptyForm(service: Service, name = ""): ConnectionForm {
  return { name, service, address: "", rows: [], fields: {}, storedSecretKeys: [], useCertificate: false };
}

const indexByLowerCaseKey = (options: KeyValuePair[]) =>
  Object.fromEntries(options.map(([key, value]) => [key.toLowerCase(), value]));

export function connectionToForm(stored: Connection): ConnectionForm {
  const { UsedBy, ...original } = stored;
  const options = Object.entries(getOptions(stored));
  const rows = options.map(([key, value]): KeyValuePair => [key, value === STORED_SECRET ? "" : value]);
  return {
    ...createEmptyForm(findService(stored) ?? KAFKA, stored.Name),
    ...(stored.Type === "Queue" ? { rows } : { fields: indexByLowerCaseKey(rows) }),
    address: getAddress(stored),
    storedSecretKeys: options.filter(([, value]) => value === STORED_SECRET).map(([key]) => key.toLowerCase()),
    useCertificate: stored.KafkaConnectionSettings.UseRavenCertificate,
    original,
  };
}

export const hasStoredSecret = (form: ConnectionForm, key: string) =>
  form.storedSecretKeys.includes(key.trim().toLowerCase());

/** Returns the option groups of `service`, followed by a group for any stored options that they do not list. */
export function getOptionGroups({ service: { groups }, fields }: ConnectionForm): Service["groups"] {
  const listedKeys = groups.flatMap(({ options }) => options.map(({ key }) => key));
  const otherKeys = Object.keys(fields).filter((key) => !listedKeys.includes(key));
  if (otherKeys.length === 0) return groups;
  return [...groups, { title: "Other options", options: otherKeys.map((key) => ({ key, label: key })) }];
}

const applyStoredSecret = (form: ConnectionForm, [key, value]: KeyValuePair): KeyValuePair => [
  key,
  value === "" && hasStoredSecret(form, key) ? STORED_SECRET : value,
];

function buildKafkaOptions(form: ConnectionForm): Record<string, string> {
  const rows = form.rows.map(([key, value]) => applyStoredSecret(form, [key.trim(), value]));
  return Object.fromEntries(rows.filter(([key, value]) => key || value));
}

function buildServiceOptions(form: ConnectionForm): Record<string, string> {
  const originalValues = indexByLowerCaseKey(Object.entries(form.original?.Settings.Options ?? {}));
  function buildOption({ key, secret, multiline }: ServiceOption): KeyValuePair {
    const value = form.fields[key] ?? "";
    const isVerbatim = secret || multiline || hasStoredSecret(form, key) || value === originalValues[key];
    return applyStoredSecret(form, [key, isVerbatim ? value : value.trim()]);
  }
  const options = getOptionGroups(form).flatMap((group) => group.options.map(buildOption));
  return Object.fromEntries(options.filter(([, value]) => value));
}

export function formToConnection(form: ConnectionForm, name: string): ConnectionString {
  const { original } = form;
  const { type, scheme = "" } = form.service;
  const trimmedAddress = form.address.trim();
  const needsScheme = trimmedAddress !== "" && !trimmedAddress.includes("://");
  const address = needsScheme ? scheme + trimmedAddress : trimmedAddress;
  return {
    BrokerType: "Kafka",
    // Revision 0 makes the server refuse to replace an existing connection string.
    Revision: 0,
    ...original,
    Name: name,
    Type: type,
    KafkaConnectionSettings: {
      ...original?.KafkaConnectionSettings,
      BootstrapServers: type === "Queue" ? address : "",
      ConnectionOptions: buildKafkaOptions(form),
      UseRavenCertificate: form.useCertificate,
    },
    Settings: { ...original?.Settings, Address: type === "Queue" ? "" : address, Options: buildServiceOptions(form) },
  };
}

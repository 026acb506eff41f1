// The services that the connection dialog has a form for, and the options that the server accepts for each.

import { getAddress, type ConnectionString, type ConnectionType } from "../api/connections";

export interface ServiceOption {
  key: string;
  label: string;
  placeholder?: string;
  secret?: boolean;
  multiline?: boolean;
}

export interface Service {
  title: string;
  type: ConnectionType;
  /** The URL scheme of the address, if several services share `type`. */
  scheme?: string;
  address: { label: string; placeholder: string };
  /** Empty for Kafka, which accepts any librdkafka property. */
  groups: { title: string; help?: string; options: ServiceOption[] }[];
}

const CLOUD_IDENTITY_HELP = "Without any, a server started with --cloud-identity uses the machine’s own.";
const ENDPOINT_OPTION = { key: "endpoint", label: "Endpoint", placeholder: "Optional: a URL in place of the cloud’s" };
const AWS_CREDENTIALS = {
  title: "Credentials",
  help: CLOUD_IDENTITY_HELP,
  options: [
    { key: "access_key_id", label: "Access key ID" },
    { key: "secret_access_key", label: "Secret access key", secret: true },
    { key: "session_token", label: "Session token", placeholder: "Optional", secret: true },
  ],
};
const PASSWORD_CREDENTIALS = {
  title: "Credentials",
  help: "Leave them empty if the service asks for none.",
  options: [
    { key: "username", label: "User name" },
    { key: "password", label: "Password", secret: true },
  ],
};
const CERTIFICATE_INPUT = { placeholder: "-----BEGIN CERTIFICATE-----", multiline: true };
const CA_CERTIFICATE_OPTION = { key: "ca_certificate", label: "CA certificate", ...CERTIFICATE_INPUT };

export const KAFKA: Service = {
  title: "Kafka",
  type: "Queue",
  address: { label: "Bootstrap servers", placeholder: "localhost:9092, other-host:9092" },
  groups: [],
};

export const SERVICES: Service[] = [
  KAFKA,
  {
    title: "Amazon S3",
    type: "ObjectStorage",
    scheme: "s3://",
    address: { label: "Bucket", placeholder: "s3://company-archive" },
    groups: [
      { title: "Location", options: [{ key: "region", label: "Region", placeholder: "us-east-1" }, ENDPOINT_OPTION] },
      AWS_CREDENTIALS,
      {
        title: "Encryption",
        options: [
          {
            key: "server_side_encryption",
            label: "Server-side encryption",
            placeholder: "Optional: AES256 or aws:kms",
          },
          { key: "sse_kms_key_id", label: "KMS key ID", placeholder: "Optional" },
        ],
      },
    ],
  },
  {
    title: "Azure Blob Storage",
    type: "ObjectStorage",
    scheme: "az://",
    address: { label: "Container", placeholder: "az://company-archive" },
    groups: [
      { title: "Location", options: [{ key: "account_name", label: "Account name" }, ENDPOINT_OPTION] },
      {
        title: "Credentials",
        help: `An account key; or a SAS token; or the last three. ${CLOUD_IDENTITY_HELP}`,
        options: [
          { key: "account_key", label: "Account key", secret: true },
          { key: "sas_token", label: "SAS token", secret: true },
          { key: "tenant_id", label: "Tenant ID" },
          { key: "client_id", label: "Client ID" },
          { key: "client_secret", label: "Client secret", secret: true },
        ],
      },
    ],
  },
  {
    title: "Google Cloud Storage",
    type: "ObjectStorage",
    scheme: "gs://",
    address: { label: "Bucket", placeholder: "gs://company-archive" },
    groups: [
      { title: "Location", options: [ENDPOINT_OPTION] },
      {
        title: "Credentials",
        help: CLOUD_IDENTITY_HELP,
        options: [
          {
            key: "service_account_key",
            label: "Service account key",
            placeholder: "The text of its JSON file",
            secret: true,
            multiline: true,
          },
        ],
      },
    ],
  },
  {
    title: "Kinesis",
    type: "Kinesis",
    address: { label: "Region", placeholder: "eu-west-1" },
    groups: [{ title: "Location", options: [ENDPOINT_OPTION] }, AWS_CREDENTIALS],
  },
  {
    title: "Cassandra",
    type: "Cassandra",
    address: { label: "Contact points", placeholder: "localhost:9042, other-host:9042" },
    groups: [
      { title: "Location", options: [{ key: "datacenter", label: "Preferred datacenter", placeholder: "Optional" }] },
      PASSWORD_CREDENTIALS,
      {
        title: "TLS",
        help: "A CA certificate turns it on. A node’s certificate must name its IP address.",
        options: [
          CA_CERTIFICATE_OPTION,
          { key: "client_certificate", label: "Client certificate", ...CERTIFICATE_INPUT },
          {
            key: "client_private_key",
            label: "Client private key",
            placeholder: "In PEM",
            secret: true,
            multiline: true,
          },
        ],
      },
    ],
  },
  {
    title: "Schema Registry",
    type: "SchemaRegistry",
    address: { label: "URL", placeholder: "https://registry:8081" },
    groups: [
      PASSWORD_CREDENTIALS,
      { title: "TLS", help: "For a certificate that this server does not trust.", options: [CA_CERTIFICATE_OPTION] },
    ],
  },
];

/** Returns undefined if the studio has no form for `connection`. It is then listed, but cannot be edited. */
export function findService(connection: ConnectionString): Service | undefined {
  const address = getAddress(connection).trim().toLowerCase();
  return SERVICES.find(({ type, scheme = "" }) => type === connection.Type && address.startsWith(scheme));
}

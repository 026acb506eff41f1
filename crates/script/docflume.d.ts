/** The API of Docflume's scripts. A script is the body of a function, and `this` is the document or the record's value. */

/** A document. Reading through a missing field returns null, and does not throw. */
interface DocflumeDocument {
  "@metadata": DocflumeMetadata;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- documents have no schema
  [field: string]: any;
}

interface DocflumeMetadata {
  "@id": string;
  "@collection"?: string;
  "@change-vector": string;
  "@last-modified": string;
  [name: string]: unknown;
}

/** Numbers and booleans are converted to text. Null and undefined leave the default. */
type AttributeValue = string | number | boolean | null | undefined;

/** Overrides for one message. Names match in any letter case. */
interface MessageAttributes {
  /** `ce_id`. The default is the document's change vector. */
  Id?: AttributeValue;
  /** `ce_type`. The default is `docflume.etl.put`, or `docflume.etl.delete` for a deletion or a tombstone. */
  Type?: AttributeValue;
  /** `ce_source`, a URI reference. The default is `/<database>/<task>/<script>`. */
  Source?: AttributeValue;
  /** The record's key. The default is the document's id. */
  PartitionKey?: AttributeValue;
  /** `ce_subject`. */
  Subject?: AttributeValue;
  /** `ce_dataschema`, an absolute URI. */
  DataSchema?: AttributeValue;
  /** `ce_time`. The default is when the document changed. */
  Time?: Date | string | null;
  /** Plain Kafka headers, such as `traceparent`. */
  Headers?: Record<string, AttributeValue>;
  /** CloudEvents extensions. Their names have lower-case letters and digits only. */
  Extensions?: Record<string, AttributeValue>;
}

/** Publishes an object. `loadToOrders(message)` is short for `loadTo("Orders", message)`. */
declare function loadTo<T extends object>(topic: string, message: T, attributes?: MessageAttributes): T;
/** Publishes a record with a null value. `tombstoneToOrders()` is short for `tombstoneTo("Orders")`. */
declare function tombstoneTo(topic: string, attributes?: MessageAttributes): void;
/** A script that calls this also runs on a deleted document, with its last version as `this`, or on a tombstone. */
declare function wasDeleted(): boolean;

/** The change that a script is running on. */
interface DocflumeChange {
  /** `Insert`, `Update` or `Delete`. A backfilled document is an `Insert`. */
  Operation: "Insert" | "Update" | "Delete";
  /** Whether a backfill has read the document, as opposed to a write having changed it. */
  IsBackfill: boolean;
  /** The same for all changes of one transaction. Null for a backfill. */
  TransactionId: string | null;
}

/** Describes the change. A script that calls this also runs on deleted documents. Null outside a Kafka ETL. */
declare function getChange(): DocflumeChange;
/** The version that this change replaced or deleted. Null for an insert, a backfill, or a put under `LatestState`. */
declare function getPrevious(): DocflumeDocument | null;

/** In a sink: stores a document, and returns its id. Without an id it gets a UUID, and an id that ends in `/` gets a number. */
declare function put(id: string | null | undefined, document: object, changeVector?: string | null): string;
/** In a sink: deletes a document, and returns whether it existed. */
declare function del(id: string, changeVector?: string | null): boolean;

/** The metadata of a Kafka message, a line or a Kinesis record. */
interface DocflumeMessage {
  /** The id of the record in the list of parked records. */
  Id: string;
  /** Text, or the value of an Avro key. Null if the record has no key, or a key of another kind. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- an Avro key can be anything
  Key: any;
  KeyBase64: string | null;
  /** The full name of the Avro schema of the value, such as `shop.Created`. Null for any other value. */
  SchemaName: string | null;
  /** The topic, the file's URL, or the stream and shard. */
  Topic: string;
  Partition: number;
  /** For a line, the byte offset of its end. */
  Offset: number;
  Timestamp: string;
  Headers: Record<string, string | null>;
  /** The CloudEvents attributes and extensions, under the specification's names: `id`, `type`, `source`, ... */
  Attributes: Record<string, string>;
}

/** Returns the metadata of the record. Available in every task but a Kafka ETL. */
declare function getMessage(): DocflumeMessage;

/** A document's id. */
declare function id(document: object): string;
/** Reads another document, as of the same moment. Changes to it do not run the script again. */
declare function load(id: string | null | undefined): DocflumeDocument;
declare function load(ids: string[]): DocflumeDocument[];
/** Loads the documents whose ids are at a path, such as `Company` or `Lines[].Product`. */
declare function loadPath(document: object, path: `${string}[]${string}`): DocflumeDocument[];
declare function loadPath(document: object, path: string): DocflumeDocument;
declare function getMetadata(document: object): DocflumeMetadata;
declare function metadataFor(document: object): DocflumeMetadata;
/** When a document changed, in milliseconds since 1970. */
declare function lastModified(document: object): number;
/** Shows a value when the script is tested. A running task ignores it. */
declare function output(value: unknown): void;
declare const console: { log(value: unknown): void };

/** Ignores letter case. */
declare function startsWith(text: string, start: string): boolean;
/** Ignores letter case. */
declare function endsWith(text: string, end: string): boolean;
/** Ignores letter case. */
declare function regex(text: string, pattern: string): boolean;
/** A number whose text is as written, with any trailing zeros: `"" + scalarToRawString(this, (x) => x.Amount)`. */
declare function scalarToRawString<T, V>(document: T, select: (document: T) => V): V;
/** Formats a date or a number with a .NET format, such as `yyyy-MM-dd` or `N2`. */
declare function toStringWithFormat(value: Date | string | number | boolean, format?: string): string;
/** Returns the difference as a .NET time span. */
declare function compareDates(one: Date | string, other: Date | string, operation?: "Subtract"): string;
declare function compareDates(
  one: Date | string,
  other: Date | string,
  operation: "Equal" | "NotEqual" | "GreaterThan" | "GreaterThanOrEqual" | "LessThan" | "LessThanOrEqual",
): boolean;
declare function convertJsTimeToTimeSpanString(milliseconds: number): string;
/** Takes ticks; or hours, minutes and seconds; or days, hours, minutes, seconds and optionally milliseconds. */
declare function convertToTimeSpanString(...parts: number[]): string;
declare function Raven_Min<T>(one: T, other: T): T;
declare function Raven_Max<T>(one: T, other: T): T;

declare const spatial: {
  distance(lat1: number, lng1: number, lat2: number, lng2: number, units?: "kilometers" | "miles" | "cartesian"): number;
};

type HashAlgorithm = "SHA-256" | "SHA-384" | "SHA-512";

/** Synchronous. Digests, signatures, ciphertexts, AES keys and IVs are Base64. */
declare const crypto: {
  randomUUID(): string;
  getRandomValues<T extends ArrayBufferView>(array: T): T;
  getRandomValuesBase64(bytes: number): string;
  digest(algorithm: HashAlgorithm, data: string | Uint8Array): string;
  sign(algorithm: HashAlgorithm, key: string | Uint8Array, data: string | Uint8Array): string;
  verify(algorithm: HashAlgorithm, key: string | Uint8Array, signature: string, data: string | Uint8Array): boolean;
  encryptAesGcm(iv: string | Uint8Array, key: string | Uint8Array, data: string | Uint8Array): string;
  decryptAesGcm(iv: string | Uint8Array, key: string | Uint8Array, ciphertext: string): string;
};

interface String {
  /** Fills in `{0}`, `{1}`, ... */
  format(...values: unknown[]): string;
}

interface ObjectConstructor {
  map<V, R>(object: Record<string, V>, callback: (value: V, name: string) => R): R[];
}

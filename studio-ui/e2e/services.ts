// Starts Kinesis, Cassandra or a schema registry, with minimal clients for preparing test data.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { findFreePort, REPOSITORY_ROOT, createTeardown, createTemporaryDirectory } from "./processes";

const SERVERS_SCRIPT = join(REPOSITORY_ROOT, "scripts/servers");
const STARTUP_TIMEOUT_MILLISECONDS = 70_000;
const STARTUP_POLL_MILLISECONDS = 100;
const MAX_LOG_CHARACTERS = 4000;

export type ServiceName = "kinesis" | "cassandra" | "registry";

async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  try {
    await once(socket, "connect");
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

/** Starts the service `name`, and returns once it accepts connections. */
export async function startService(name: ServiceName) {
  const port = await findFreePort();
  const directory = createTemporaryDirectory(name);
  const scriptArguments = name === "registry" ? [name, String(port)] : [name, directory, String(port)];
  const child = spawn(SERVERS_SCRIPT, scriptArguments, { cwd: directory });
  let logTail = "";
  function appendToLog(chunk: Buffer) {
    logTail = (logTail + chunk).slice(-MAX_LOG_CHARACTERS);
  }
  child.stdout.on("data", appendToLog);
  child.stderr.on("data", appendToLog);
  const stop = createTeardown(child, directory);

  const deadline = Date.now() + STARTUP_TIMEOUT_MILLISECONDS;
  while (!(await isListening(port))) {
    if (child.exitCode !== null || Date.now() >= deadline) {
      await stop();
      throw new Error(`service '${name}' did not start on port ${port}: ${logTail}`);
    }
    await sleep(STARTUP_POLL_MILLISECONDS);
  }
  return { port, stop };
}

/** kinesalite requires an `authorization` header, but does not verify its signature. */
export async function callKinesis(port: number, action: string, request: object) {
  const reply = await fetch(`http://127.0.0.1:${port}`, {
    method: "POST",
    headers: {
      "content-type": "application/x-amz-json-1.1",
      "x-amz-target": `Kinesis_20131202.${action}`,
      "x-amz-date": "20270101T000000Z",
      authorization:
        "AWS4-HMAC-SHA256 Credential=test/20270101/eu-west-1/kinesis/aws4_request, SignedHeaders=host, Signature=0",
    },
    body: JSON.stringify(request),
  });
  if (!reply.ok) throw new Error(await reply.text());
}

// Version 4 of Cassandra's native protocol. A frame's header has the version (1 byte), flags (1), a stream ID (2),
// an opcode (1) and the length of the body (4).
const CQL_PROTOCOL_VERSION = 4;
const OPCODE = { error: 0, startup: 1, query: 7 };
const OPCODE_OFFSET = 4;
const BODY_LENGTH_OFFSET = 5;
const HEADER_BYTES = 9;
const CONSISTENCY_ONE = 1;

function encodeInteger(value: number, sizeBytes: number): Buffer {
  const buffer = Buffer.alloc(sizeBytes);
  buffer.writeUIntBE(value, 0, sizeBytes);
  return buffer;
}

const prefixWithLength = (body: Buffer, lengthBytes: number) =>
  Buffer.concat([encodeInteger(body.length, lengthBytes), body]);

const encodeString = (text: string) => prefixWithLength(Buffer.from(text), 2);

const isCompleteFrame = (frame: Buffer) =>
  frame.length >= HEADER_BYTES && frame.length >= HEADER_BYTES + frame.readUInt32BE(BODY_LENGTH_OFFSET);

/** Executes `statement`, and returns the undecoded result as UTF-8, in which text values can be searched. */
export async function executeCql(port: number, statement: string): Promise<string> {
  const socket = connect(port, "127.0.0.1");
  const chunks = socket[Symbol.asyncIterator]();
  async function sendFrame(opcode: number, ...bodyParts: Buffer[]) {
    const header = Buffer.from([CQL_PROTOCOL_VERSION, 0, 0, 0, opcode]);
    socket.write(Buffer.concat([header, prefixWithLength(Buffer.concat(bodyParts), 4)]));
    let reply = Buffer.alloc(0);
    while (!isCompleteFrame(reply)) {
      const chunk = await chunks.next();
      reply = Buffer.concat([reply, chunk.value]);
    }
    const text = reply.subarray(HEADER_BYTES).toString();
    if (reply[OPCODE_OFFSET] === OPCODE.error) throw new Error(text);
    return text;
  }
  try {
    const optionCount = encodeInteger(1, 2);
    await sendFrame(OPCODE.startup, optionCount, encodeString("CQL_VERSION"), encodeString("3.0.0"));
    const query = prefixWithLength(Buffer.from(statement), 4);
    const queryFlags = encodeInteger(0, 1);
    return await sendFrame(OPCODE.query, query, encodeInteger(CONSISTENCY_ONE, 2), queryFlags);
  } finally {
    socket.destroy();
  }
}

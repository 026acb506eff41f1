// Temporary directories, ports and teardown for the processes that the tests start.

import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const REPOSITORY_ROOT = join(import.meta.dirname, "../..");

export const createTemporaryDirectory = (name: string) => mkdtempSync(join(tmpdir(), `docflume-studio-${name}-`));

/** Returns a function that kills `child` and removes `directory`. */
export function createTeardown(child: ChildProcess, directory: string) {
  const exited = once(child, "exit");
  return async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  };
}

function isPortFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer().once("error", () => resolve(false));
    probe.listen(port, "127.0.0.1", () => probe.close(() => resolve(true)));
  });
}

/** `scripts/kafka` binds the controller to the broker's port plus this offset. */
const CONTROLLER_PORT_OFFSET = 10_000;

/** The ports in this range and their controller ports are below Linux's ephemeral port range. */
const FIRST_PORT = 12_000;
const PORT_COUNT = 8000;

/** Returns a free port whose controller port is also free. */
export async function findFreePort(): Promise<number> {
  for (;;) {
    const port = FIRST_PORT + Math.floor(Math.random() * PORT_COUNT);
    if ((await isPortFree(port)) && (await isPortFree(port + CONTROLLER_PORT_OFFSET))) return port;
  }
}

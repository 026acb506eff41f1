// Starts the Docflume server of a test.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { REPOSITORY_ROOT, createTeardown, createTemporaryDirectory } from "./processes";

const BINARY_PATH = process.env.DOCFLUME_BINARY ?? join(REPOSITORY_ROOT, "target/debug/docflume");

export type Server = Awaited<ReturnType<typeof startServer>>;

/** Runs the binary on a free port, in a temporary working directory that also contains its `--file-root`. */
export async function startServer(secured: boolean, extraArguments: string[]) {
  const workingDirectory = createTemporaryDirectory("server");
  const runCli = (...cliArguments: string[]) =>
    execFileSync(BINARY_PATH, cliArguments, { cwd: workingDirectory, encoding: "utf8", stdio: "pipe" });
  if (secured) runCli("cert", "init");

  const fileRoot = join(workingDirectory, "files");
  mkdirSync(fileRoot);
  const serveArguments = ["serve", "--listen", "127.0.0.1:0", "--log", "error", "--file-root", fileRoot];
  const child = spawn(BINARY_PATH, [...serveArguments, ...extraArguments], {
    cwd: workingDirectory,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const stop = createTeardown(child, workingDirectory);

  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), once(child, "exit")]);
  const url = /https?:\S+$/.exec(String(line))?.[0];
  if (!url) {
    await stop();
    throw new Error(`the server did not start: ${line}`);
  }
  return { url, fileRoot, runCli, stop };
}

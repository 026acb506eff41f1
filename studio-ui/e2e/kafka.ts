// The global setup, which starts one Kafka broker for all tests.

import { execFileSync } from "node:child_process";
import { join } from "node:path";

import { findFreePort, REPOSITORY_ROOT } from "./processes";

const KAFKA_SCRIPT = join(REPOSITORY_ROOT, "scripts/kafka");

export const getKafkaAddress = () => `127.0.0.1:${process.env.KAFKA_PORT}`;

/** Returns the teardown function that Playwright calls after the last test. */
export default async function startKafka() {
  process.env.KAFKA_PORT = String(await findFreePort());
  const stopKafka = () => void execFileSync(KAFKA_SCRIPT, ["down"], { stdio: "inherit" });
  try {
    execFileSync(KAFKA_SCRIPT, ["up"], { stdio: "inherit" });
  } catch (error) {
    stopKafka();
    throw error;
  }
  return stopKafka;
}

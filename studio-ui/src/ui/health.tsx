// The badge and the severity of a task's health.

import { Badge } from "@mantine/core";

import type { Schemas } from "../api/client";

type Health = Schemas["Health"];

/** The keys are in order of increasing severity. */
export const HEALTH_INFO: Record<Health, { color: string; isUnhealthy: boolean }> = {
  Disabled: { color: "gray", isUnhealthy: false },
  Healthy: { color: "green", isUnhealthy: false },
  Connecting: { color: "blue", isUnhealthy: false },
  Impaired: { color: "yellow", isUnhealthy: true },
  Stalled: { color: "orange", isUnhealthy: true },
  Failing: { color: "red", isUnhealthy: true },
  Stopped: { color: "red", isUnhealthy: true },
};

export function getWorstHealth(tasks: { Health: Health }[]): Health {
  const healthsBySeverity = Object.keys(HEALTH_INFO) as Health[];
  return healthsBySeverity.findLast((health) => tasks.some((task) => task.Health === health)) ?? "Disabled";
}

export function HealthBadge({ health }: { health: Health }) {
  return <Badge color={HEALTH_INFO[health].color}>{health}</Badge>;
}

// A line chart of the recent history of one metric.

import { Group, Text, Title } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { useState } from "react";

import type { MetricSample } from "../api/status";
import { formatTime, formatCompact, formatDuration } from "../text";

const CHART_HEIGHT = 114;
const PLOT_LEFT = 36;
const PLOT_TOP = 8;
const PLOT_BOTTOM = 96;
const PLOT_RIGHT_MARGIN = 4;
/** Polling pauses while the tab is hidden. The line is interrupted at a longer gap, where there is no data. */
const MAX_SAMPLE_GAP_MILLISECONDS = 5000;
const MIN_SPAN_MILLISECONDS = 30_000;

interface Props {
  title: string;
  unit: string;
  history: MetricSample[];
  metric: "ratePerSecond" | "pendingCount";
  color: string;
}

/** Returns a round number that is at least `value`. It is even, so that the middle tick is an integer. */
function getAxisMaximum(value: number): number {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return ([2, 4, 6, 8].find((step) => step * magnitude >= value) ?? 10) * magnitude;
}

function splitAtGaps(history: MetricSample[]): MetricSample[][] {
  const segments: MetricSample[][] = [];
  let previousTimestamp = -Infinity;
  for (const sample of history) {
    if (sample.timestamp - previousTimestamp > MAX_SAMPLE_GAP_MILLISECONDS) segments.push([]);
    segments.at(-1)?.push(sample);
    previousTimestamp = sample.timestamp;
  }
  return segments;
}

export function Chart({ title, unit, history, metric, color }: Props) {
  const { ref, width } = useElementSize();
  const [pointerX, setPointerX] = useState<number>();
  const latestSample = history.at(-1);
  if (!latestSample) return null;

  const oldestSample = history[0] ?? latestSample;
  const spanMilliseconds = Math.max(MIN_SPAN_MILLISECONDS, latestSample.timestamp - oldestSample.timestamp);
  const axisMaximum = getAxisMaximum(Math.max(...history.map((sample) => sample[metric])));
  const getX = ({ timestamp }: MetricSample) =>
    PLOT_LEFT + (width - PLOT_LEFT - PLOT_RIGHT_MARGIN) * (1 - (latestSample.timestamp - timestamp) / spanMilliseconds);
  const getY = (value: number) => PLOT_BOTTOM - ((PLOT_BOTTOM - PLOT_TOP) * value) / axisMaximum;
  const highlightedSample =
    history.find((sample) => pointerX !== undefined && getX(sample) >= pointerX) ?? latestSample;
  const valueLabel = `${formatCompact(highlightedSample[metric])} ${unit}`;

  return (
    <div ref={ref}>
      <Group justify="space-between" mb={4}>
        <Title order={3}>{title}</Title>
        <Text size="xs" c="dimmed">
          {highlightedSample === latestSample
            ? valueLabel
            : `${valueLabel} at ${formatTime(highlightedSample.timestamp)}`}
        </Text>
      </Group>
      <svg
        role="img"
        aria-label={`${title}: ${valueLabel}`}
        width="100%"
        height={CHART_HEIGHT}
        display="block"
        fontSize={10.5}
        fill="var(--mantine-color-dimmed)"
        onPointerMove={(event) => setPointerX(event.clientX - event.currentTarget.getBoundingClientRect().left)}
        onPointerLeave={() => setPointerX(undefined)}
      >
        {[0, axisMaximum / 2, axisMaximum].map((value) => (
          <g key={value} transform={`translate(0 ${getY(value)})`}>
            <line x1={PLOT_LEFT} x2="100%" stroke="var(--mantine-color-default-border)" opacity={0.7} />
            <text x={PLOT_LEFT - 6} y={3} textAnchor="end">
              {formatCompact(value)}
            </text>
          </g>
        ))}
        <text x={PLOT_LEFT} y={CHART_HEIGHT - 3}>
          {formatDuration(spanMilliseconds / 1000)} ago
        </text>
        <text x="100%" y={CHART_HEIGHT - 3} textAnchor="end">
          now
        </text>
        {splitAtGaps(history).map((segment, index) => {
          const linePoints = segment.map((sample) => `${getX(sample)},${getY(sample[metric])}`).join(" ");
          const baselinePoints = segment.map((sample) => `${getX(sample)},${PLOT_BOTTOM}`).reverse();
          return (
            <g key={index}>
              <polygon points={`${linePoints} ${baselinePoints.join(" ")}`} fill={color} opacity={0.12} />
              <polyline points={linePoints} fill="none" stroke={color} strokeWidth={1.5} strokeLinejoin="round" />
            </g>
          );
        })}
        <circle cx={getX(highlightedSample)} cy={getY(highlightedSample[metric])} r={3} fill={color} />
      </svg>
    </div>
  );
}

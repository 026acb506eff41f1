// Formats numbers, times and messages for display, and compares names.

const INTEGER_FORMAT = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const COMPACT_FORMAT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const formatCount = (value: number) => INTEGER_FORMAT.format(value);
export const formatCompact = (value: number) => COMPACT_FORMAT.format(value);
export const formatQuantity = (value: number, noun: string) => `${formatCount(value)} ${noun}${value === 1 ? "" : "s"}`;
export const formatTime = (time: string | number) => new Date(time).toLocaleTimeString("en-GB");
/** Formats `time` in the user's time zone. The Swedish locale yields the ISO 8601 layout. */
export const formatDateTime = (time: string) => new Date(time).toLocaleString("sv");

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

export function formatByteSize(byteCount: number): string {
  const exponent = Math.max(
    0,
    BYTE_UNITS.findLastIndex((_, index) => byteCount >= 1024 ** index),
  );
  return `${Number((byteCount / 1024 ** exponent).toFixed(1))} ${BYTE_UNITS[exponent]}`;
}

const SECONDS_PER_MINUTE = 60;
const SECONDS_PER_HOUR = 3600;
const SECONDS_PER_DAY = 86_400;

export function formatDuration(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 100) return `${Math.round(seconds)} s`;
  if (seconds < 2 * SECONDS_PER_HOUR) return `${Math.round(seconds / SECONDS_PER_MINUTE)} min`;
  if (seconds < 2 * SECONDS_PER_DAY) return `${Math.round(seconds / SECONDS_PER_HOUR)} h`;
  return `${Math.round(seconds / SECONDS_PER_DAY)} days`;
}

/** Capitalizes `message` and appends a full stop, both of which the server's messages lack. */
export function formatSentence(message: string): string {
  const terminator = /[.?!]$/.test(message) ? "" : ".";
  return message.charAt(0).toUpperCase() + message.slice(1) + terminator;
}

/** Compares case-insensitively, as the server does for the names of collections, scripts and connection strings. */
export const isSameName = (left: string, right: string) => left.toLowerCase() === right.toLowerCase();

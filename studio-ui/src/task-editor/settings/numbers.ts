// Parses the text of a number setting exactly, with an optional unit suffix.

import { formatCount } from "../../text";

export interface NumberRange {
  minimum: number;
  maximum: number;
  unit?: keyof typeof UNIT_MULTIPLIERS;
}

export type ParsedNumber = { value: number; error?: undefined } | { value?: undefined; error: string };

/** For each unit of a setting, the suffixes that it accepts in any letter case. */
const UNIT_MULTIPLIERS = {
  bytes: { bytes: 1, B: 1, kB: 1e3, MB: 1e6, GB: 1e9, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 },
  s: { s: 1, min: 60, h: 3600, d: 86_400 },
  lines: { lines: 1 },
};

/** Captures an integer part (optionally in groups of three digits), a fraction, an exponent and a unit suffix. */
const NUMBER_PATTERN = /^(\d+|[1-9]\d{0,2}(?:[,'’_\s]\d{3})+)(?:\.(\d+))?(?:e([+-]?\d{1,2}))?\s*([a-z]*)$/i;
/** Depending on the locale, the separator in `1,500` or `1.500` marks thousands or decimals. */
const LOCALE_DEPENDENT_PATTERN = /^[1-9]\d{0,2}([.,])\d{3}\s*[a-z]*$/i;

export function parseNumber(text: string, { minimum, maximum, unit }: NumberRange): ParsedNumber {
  const rangeError = { error: `Enter a whole number from ${formatCount(minimum)} to ${formatCount(maximum)}.` };
  const match = NUMBER_PATTERN.exec(text.trim());
  if (!match) return rangeError;
  const [, integerPart = "", fraction = "", exponent = "0", suffix = ""] = match;

  const multipliers = Object.entries(unit ? UNIT_MULTIPLIERS[unit] : {});
  const matchingUnit = multipliers.find(([name]) => name.toLowerCase() === suffix.toLowerCase());
  const multiplier = suffix ? matchingUnit?.[1] : 1;
  if (multiplier === undefined) {
    const expected = multipliers.map(([name]) => name).join(", ") || "no unit";
    return { error: `Unknown unit “${suffix}”: expected ${expected}.` };
  }

  // Without a multiplier, `1,500` is accepted: the studio formats 1500 that way, and 1.5 is not an integer.
  const separator = LOCALE_DEPENDENT_PATTERN.exec(text.trim())?.[1];
  if (separator === "." || (separator === "," && multiplier !== 1)) {
    return { error: `“${text.trim()}” is ambiguous: “${separator}” may mark thousands or decimals.` };
  }

  // The arithmetic uses `BigInt`, because 1.1 × 10⁶ is not an integer in floating point.
  const scale = Number(exponent) - fraction.length;
  const digits = BigInt(integerPart.replace(/\D/g, "") + fraction);
  const numerator = digits * BigInt(multiplier) * 10n ** BigInt(Math.max(scale, 0));
  const denominator = 10n ** BigInt(Math.max(-scale, 0));
  const value = Number(numerator / denominator);
  const isInteger = numerator % denominator === 0n;
  return isInteger && value >= minimum && value <= maximum ? { value } : rangeError;
}

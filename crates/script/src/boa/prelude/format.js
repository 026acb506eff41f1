// RavenDB's functions that use .NET's formats for time spans, dates and numbers, in the invariant culture.

const { unwrap, toJson, checkDate, defineMembers, formatFixed, groupThousands } = host;

const TICKS_PER_MILLISECOND = 10000;
const TICKS_PER_SECOND = 10000000n;
const TICK_DIGIT_COUNT = 7;
const SECONDS_PER_MINUTE = 60n;
const SECONDS_PER_HOUR = 3600n;
const SECONDS_PER_DAY = 86400n;
const ABBREVIATION_LENGTH = 3;
const DEFAULT_FRACTION_DIGIT_COUNT = 2;
const MONTH_NAMES = "January February March April May June July August September October November December".split(" ");
const DAY_NAMES = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
const STANDARD_DATE_PATTERNS = {
  d: "MM/dd/yyyy",
  D: "dddd, dd MMMM yyyy",
  f: "dddd, dd MMMM yyyy HH:mm",
  F: "dddd, dd MMMM yyyy HH:mm:ss",
  g: "MM/dd/yyyy HH:mm",
  G: "MM/dd/yyyy HH:mm:ss",
  o: "yyyy-MM-ddTHH:mm:ss.fffffffK",
  O: "yyyy-MM-ddTHH:mm:ss.fffffffK",
  r: "ddd, dd MMM yyyy HH:mm:ss 'GMT'",
  R: "ddd, dd MMM yyyy HH:mm:ss 'GMT'",
  s: "yyyy-MM-ddTHH:mm:ss",
  t: "HH:mm",
  T: "HH:mm:ss",
  u: "yyyy-MM-dd HH:mm:ssZ",
};

const padWithZeros = (number, width) => String(number).padStart(width, "0");

// Formats as `[-][d.]hh:mm:ss[.fffffff]`.
const formatTimeSpan = (tickCount) => {
  // `Math.round` would lose the exact digits of a wrapped integer.
  const ticks = BigInt(Number.isInteger(tickCount) ? tickCount : Math.round(tickCount));
  const magnitude = ticks < 0n ? -ticks : ticks;
  const fractionTicks = magnitude % TICKS_PER_SECOND;
  const totalSeconds = magnitude / TICKS_PER_SECOND;
  const days = totalSeconds / SECONDS_PER_DAY;
  const hours = (totalSeconds % SECONDS_PER_DAY) / SECONDS_PER_HOUR;
  const minutes = (totalSeconds % SECONDS_PER_HOUR) / SECONDS_PER_MINUTE;
  const seconds = totalSeconds % SECONDS_PER_MINUTE;

  const sign = ticks < 0n ? "-" : "";
  const dayText = days ? `${days}.` : "";
  const timeText = [hours, minutes, seconds].map((component) => padWithZeros(component, 2)).join(":");
  const fractionText = fractionTicks ? `.${padWithZeros(fractionTicks, TICK_DIGIT_COUNT)}` : "";
  return sign + dayText + timeText + fractionText;
};

// `width` selects the number of a month or a day (1 or 2), its abbreviation (3) or its full name.
const formatNamedComponent = (number, name, width) => {
  if (width < ABBREVIATION_LENGTH) return padWithZeros(number, width);
  return width === ABBREVIATION_LENGTH ? name.slice(0, ABBREVIATION_LENGTH) : name;
};

// `fractionDigits` are the digits after the seconds, which can be more precise than `date`.
const formatDate = (date, pattern, fractionDigits = padWithZeros(date.getUTCMilliseconds(), 3)) => {
  // `width` is the number of repetitions of the specifier.
  const formatters = {
    y: (width) => padWithZeros(width <= 2 ? date.getUTCFullYear() % 100 : date.getUTCFullYear(), width),
    M: (width) => formatNamedComponent(date.getUTCMonth() + 1, MONTH_NAMES[date.getUTCMonth()], width),
    d: (width) => formatNamedComponent(date.getUTCDate(), DAY_NAMES[date.getUTCDay()], width),
    H: (width) => padWithZeros(date.getUTCHours(), width),
    h: (width) => padWithZeros(date.getUTCHours() % 12 || 12, width),
    m: (width) => padWithZeros(date.getUTCMinutes(), width),
    s: (width) => padWithZeros(date.getUTCSeconds(), width),
    f: (width) => fractionDigits.padEnd(TICK_DIGIT_COUNT, "0").slice(0, width),
    t: (width) => (date.getUTCHours() < 12 ? "AM" : "PM").slice(0, width),
    z: (width) => ["+0", "+00"][width - 1] ?? "+00:00",
    K: () => "Z",
  };
  const formatToken = (token, quotedText, escapedCharacter, specifier) =>
    quotedText ?? escapedCharacter ?? formatters[specifier](token.length);
  const customPattern = STANDARD_DATE_PATTERNS[pattern] ?? pattern;
  return customPattern.replace(/'([^']*)'|\\(.)|([yMdHhmsftzK])\3*/g, formatToken);
};
host.formatDate = formatDate;

// .NET's standard formats round the exact value of a double.
const formatStandardMagnitude = (number, specifier, precisionText) => {
  const digitCount = Number(precisionText || DEFAULT_FRACTION_DIGIT_COUNT);
  const formatScaled = (powerOfTen) =>
    formatFixed(number, digitCount, digitCount, { powerOfTen, roundsBinaryValue: true });
  switch (specifier) {
    case "D":
      return padWithZeros(formatFixed(number, 0, 0), Number(precisionText));
    case "F":
      return formatScaled(0);
    case "N":
      return groupThousands(formatScaled(0));
    case "P":
      return `${groupThousands(formatScaled(2))} %`;
  }
};

const countZeros = (pattern) => pattern.replace(/[^0]/g, "").length;

// .NET's custom formats, such as `#,##0.0#`, round the decimal text of a double.
const formatCustomMagnitude = (number, format) => {
  const match = /^([#0,]+)(?:\.([#0]+))?$/.exec(format);
  if (match === null) throw new Error(`toStringWithFormat() does not support the number format '${format}'`);
  const [, integerPattern, fractionPattern = ""] = match;
  const fixedText = formatFixed(number, countZeros(fractionPattern), fractionPattern.length);
  const paddedText = fixedText.replace(/^0*(\d*)/, (_, integer) => padWithZeros(integer, countZeros(integerPattern)));
  return integerPattern.includes(",") ? groupThousands(paddedText) : paddedText;
};

const formatNumber = (number, format) => {
  if (!Number.isFinite(number)) return String(number);
  const sign = number < 0 ? "-" : "";
  const standardMatch = /^([DFNP])(\d*)$/i.exec(format);
  if (standardMatch === null) return sign + formatCustomMagnitude(number, format);
  const [, specifier, precisionText] = standardMatch;
  return sign + formatStandardMagnitude(number, specifier.toUpperCase(), precisionText);
};

// Each operation takes the difference between two dates, in milliseconds.
const DATE_OPERATIONS = {
  Subtract: (difference) => formatTimeSpan(difference * TICKS_PER_MILLISECOND),
  Equal: (difference) => difference === 0,
  NotEqual: (difference) => difference !== 0,
  GreaterThan: (difference) => difference > 0,
  GreaterThanOrEqual: (difference) => difference >= 0,
  LessThan: (difference) => difference < 0,
  LessThanOrEqual: (difference) => difference <= 0,
};

const toDate = (value, functionName) => {
  const date = value instanceof Date ? value : new Date(typeof value === "string" ? value : NaN);
  if (Number.isNaN(date.getTime())) throw new Error(`${functionName}() cannot read ${toJson(String(value))} as a date`);
  return date;
};

defineMembers(globalThis, {
  convertJsTimeToTimeSpanString: (milliseconds) => formatTimeSpan(milliseconds * TICKS_PER_MILLISECOND),
  // The overloads are those of .NET's `TimeSpan` constructor: (ticks), (hours, minutes, seconds), or with days first.
  convertToTimeSpanString(...components) {
    if (components.length === 1) return formatTimeSpan(components[0]);
    const [days, hours, minutes, seconds, milliseconds = 0] = components.length === 3 ? [0, ...components] : components;
    const totalSeconds = ((days * 24 + hours) * 60 + minutes) * 60 + seconds;
    return formatTimeSpan((totalSeconds * 1000 + milliseconds) * TICKS_PER_MILLISECOND);
  },
  compareDates(left, right, operation = "Subtract") {
    if (!Object.hasOwn(DATE_OPERATIONS, operation)) {
      throw new Error(`compareDates() does not support the operation '${operation}'`);
    }
    return DATE_OPERATIONS[operation](toDate(left, "compareDates") - toDate(right, "compareDates"));
  },
  toStringWithFormat(value, format, culture) {
    if (culture !== undefined && culture !== "") {
      throw new Error("toStringWithFormat() supports only the invariant culture");
    }
    if (typeof value === "boolean") return value ? "True" : "False";
    if (typeof unwrap(value) === "number") return format === undefined ? String(value) : formatNumber(value, format);
    const fractionDigits = typeof value === "string" ? /:\d\d\.(\d+)/.exec(value)?.[1] : undefined;
    const date = toDate(value, "toStringWithFormat");
    checkDate(date);
    return formatDate(date, format ?? "G", fractionDigits);
  },
});

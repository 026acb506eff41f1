// The locale-sensitive methods, for en-US only, with RavenDB's results. Boa is built without ICU, which adds megabytes.

const { defineMembers, formatMagnitude } = host;

const checkLocaleArguments = (methodName, locale, options, supportedOptions = []) => {
  const isEnglish = locale === undefined || locale === "en" || locale === "en-US";
  if (isEnglish && Object.keys(options ?? {}).every((option) => supportedOptions.includes(option))) return;
  const optionsText =
    supportedOptions.length > 0 ? ` and the options ${supportedOptions.join(", ")}` : ", without options";
  throw new Error(`${methodName} supports only en-US${optionsText}`);
};

const groupThousands = (text) => text.replace(/^\d+/, (integer) => integer.replace(/\B(?=(\d{3})+$)/g, ","));

// Formats the magnitude of a finite `number` with `minDigitCount` to `maxDigitCount` fraction digits.
const formatFixed = (number, minDigitCount, maxDigitCount, { powerOfTen = 0, roundsBinaryValue = false } = {}) => {
  const [integer, fraction = ""] = formatMagnitude(number, maxDigitCount, powerOfTen, roundsBinaryValue).split(".");
  const trimmedFraction = fraction.replace(/0+$/, "").padEnd(minDigitCount, "0");
  return trimmedFraction ? `${integer}.${trimmedFraction}` : integer;
};

Object.assign(host, { groupThousands, formatFixed });

// The currencies that RavenDB and ICU format identically.
const CURRENCY_SYMBOLS = {
  AUD: "A$", BRL: "R$", CAD: "CA$", EUR: "€", GBP: "£", HKD: "HK$", ILS: "₪",
  INR: "₹", JPY: "¥", KRW: "₩", MXN: "MX$", NZD: "NZ$", USD: "$",
};
const NUMBER_OPTIONS = ["style", "currency", "useGrouping", "minimumFractionDigits", "maximumFractionDigits"];

const getNumberStyle = (style, currency) => {
  if (style === "decimal") return { minimumDigits: 0, maximumDigits: 3 };
  if (style === "percent") return { minimumDigits: 0, maximumDigits: 0, suffix: "%", powerOfTen: 2 };
  if (style !== "currency") {
    throw new Error(`toLocaleString: style is '${style}'; expected decimal, percent or currency`);
  }
  const code = String(currency).toUpperCase();
  if (!Object.hasOwn(CURRENCY_SYMBOLS, code)) {
    const supportedCodes = Object.keys(CURRENCY_SYMBOLS).join(", ");
    throw new Error(`toLocaleString: currency is '${currency}'; expected one of ${supportedCodes}`);
  }
  const digitCount = code === "JPY" || code === "KRW" ? 0 : 2;
  return { minimumDigits: digitCount, maximumDigits: digitCount, prefix: CURRENCY_SYMBOLS[code] };
};

defineMembers(Number.prototype, {
  toLocaleString(locale, options) {
    checkLocaleArguments("toLocaleString", locale, options, NUMBER_OPTIONS);
    const { style = "decimal", currency, useGrouping = true, minimumFractionDigits, maximumFractionDigits } =
      options ?? {};
    const { minimumDigits, maximumDigits, prefix = "", suffix = "", powerOfTen } = getNumberStyle(style, currency);
    const minDigitCount = minimumFractionDigits ?? Math.min(minimumDigits, maximumFractionDigits ?? Infinity);
    const maxDigitCount = maximumFractionDigits ?? Math.max(minDigitCount, maximumDigits);
    let magnitude = Number.isNaN(this) ? "NaN" : "∞";
    if (Number.isFinite(this)) magnitude = formatFixed(this, minDigitCount, maxDigitCount, { powerOfTen });
    const sign = this < 0 ? "-" : "";
    return sign + prefix + (useGrouping ? groupThousands(magnitude) : magnitude) + suffix;
  },
});

const DATE_PATTERNS = {
  toLocaleDateString: "M/d/yyyy",
  toLocaleTimeString: "h:mm:ss tt",
  toLocaleString: "M/d/yyyy, h:mm:ss tt",
};
for (const [methodName, pattern] of Object.entries(DATE_PATTERNS)) {
  defineMembers(Date.prototype, {
    [methodName](locale, options) {
      checkLocaleArguments(methodName, locale, options);
      // `format.js` defines `host.formatDate` after this file has run.
      return Number.isNaN(this.getTime()) ? "Invalid Date" : host.formatDate(this, pattern);
    },
  });
}

// Returns one key for each collation level: base letters, then accents, then case, with lower case first.
const buildCollationKeys = (text) => {
  const accentKey = text.normalize("NFD").toLowerCase();
  const letterKey = accentKey.replace(/[\u0300-\u036f]/g, "");
  const caseKey = [...text].map((character) => (character === character.toLowerCase() ? "0" : "1")).join("");
  return [letterKey, accentKey, caseKey];
};

defineMembers(String.prototype, {
  localeCompare(other, locale, options) {
    checkLocaleArguments("localeCompare", locale, options);
    const leftKeys = buildCollationKeys(String(this));
    const rightKeys = buildCollationKeys(String(other));
    const level = leftKeys.findIndex((key, index) => key !== rightKeys[index]);
    if (level < 0) return 0;
    return leftKeys[level] < rightKeys[level] ? -1 : 1;
  },
});

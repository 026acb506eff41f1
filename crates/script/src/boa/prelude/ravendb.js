// The globals of RavenDB's script API that are implemented in JavaScript.

const { unwrap, wrap, compare, toJson, defineMembers } = host;

const MILES_PER_DEGREE = 69.09;
const KILOMETERS_PER_MILE = 1.609344;
// The order in which `Raven_Min` and `Raven_Max` rank values of different types. Null ranks with undefined.
const TYPE_ORDER = ["undefined", "boolean", "number", "string"];

const getMetadata = (document) => {
  if (typeof unwrap(document) !== "object" || document === null) throw new Error("getMetadata() takes a document");
  return document["@metadata"] ?? {};
};

// Returns the id at `path` in `root`, or an array of ids if `path` contains `[]`.
const findIds = (root, path) => {
  const [firstSegment, ...remainingSegments] = path.split("[]");
  let value = root;
  for (const name of firstSegment.split(".")) {
    if (name !== "") value = value?.[name];
  }
  if (remainingSegments.length === 0) return typeof value === "string" ? value : undefined;
  if (!Array.isArray(value)) return [];
  const elementPath = remainingSegments.join("[]");
  return value.flatMap((element) => findIds(element, elementPath) ?? []);
};

const checkStringArguments = (functionName, first, second) => {
  if (typeof first !== "string" || typeof second !== "string") throw new Error(`${functionName}() takes two strings`);
};

const getTypeRank = (value) => (value === null ? 0 : TYPE_ORDER.indexOf(typeof unwrap(value)));

const isGreater = (left, right) => {
  const rankDifference = getTypeRank(left) - getTypeRank(right);
  return rankDifference === 0 ? compare(left, right) > 0 : rankDifference > 0;
};

const toRadians = (degrees) => (degrees * Math.PI) / 180;
const computeHaversine = (degrees) => Math.sin(toRadians(degrees) / 2) ** 2;

defineMembers(globalThis, {
  getMetadata,
  metadataFor: getMetadata,
  loadPath: (document, path) =>
    document === undefined || document === null ? document : load(findIds(document, path)),
  console: { log: output },
  startsWith(text, prefix) {
    checkStringArguments("startsWith", text, prefix);
    return text.toUpperCase().startsWith(prefix.toUpperCase());
  },
  endsWith(text, suffix) {
    checkStringArguments("endsWith", text, suffix);
    return text.toUpperCase().endsWith(suffix.toUpperCase());
  },
  regex(text, pattern) {
    checkStringArguments("regex", text, pattern);
    // .NET patterns can start with inline flags, such as `(?s)`. The match always ignores case.
    const [, inlineFlags = "", source] = /^(?:\(\?([ims]+)\))?(.*)$/s.exec(pattern);
    return new RegExp(source, `i${inlineFlags.replace("i", "")}`).test(text);
  },
  Raven_Min: (left, right) => (isGreater(left, right) ? right : left),
  Raven_Max: (left, right) => (isGreater(left, right) ? left : right),
  scalarToRawString(document, selectValue) {
    const value = selectValue(document);
    if (typeof unwrap(value) !== "number") return value;
    const literal = toJson(value);
    return Object.defineProperties(wrap(literal), {
      toString: { value: () => literal },
      [Symbol.toPrimitive]: { value: (hint) => (hint === "number" ? unwrap(value) : literal) },
    });
  },
  spatial: {
    distance(latitude1, longitude1, latitude2, longitude2, units = "kilometers") {
      const unitName = units.toLowerCase();
      const latitudeDelta = latitude2 - latitude1;
      const longitudeDelta = longitude2 - longitude1;
      if (unitName === "cartesian") return Math.hypot(latitudeDelta, longitudeDelta);
      const cosineProduct = Math.cos(toRadians(latitude1)) * Math.cos(toRadians(latitude2));
      const haversine = computeHaversine(latitudeDelta) + cosineProduct * computeHaversine(longitudeDelta);
      const centralAngle = 2 * Math.asin(Math.sqrt(haversine));
      const miles = (centralAngle / toRadians(1)) * MILES_PER_DEGREE;
      return unitName === "miles" ? miles : miles * KILOMETERS_PER_MILE;
    },
  },
});

defineMembers(String.prototype, {
  format(...values) {
    const substituteValue = (placeholder, index) => (values[index] === undefined ? placeholder : values[index]);
    return this.replace(/{(\d+)}/g, substituteValue);
  },
});

defineMembers(Object, {
  map: (object, callback, thisArgument) =>
    Object.keys(object).map((name) => callback.call(thisArgument, object[name], name)),
});

// RavenDB's functions that always throw, grouped by the reason in their error message.
const UNSUPPORTED_FUNCTIONS = {
  "only a sink's script can change documents, with put() and del()": "PutDocument DeleteDocument",
  "use load()": "LoadDocument",
  "Docflume has no attachments": "getAttachments hasAttachment loadAttachment attachments",
  "Docflume has no counters": "getCounters hasCounter loadCounter counter counterRaw incrementCounter deleteCounter",
  "Docflume has no time series": "getTimeSeries hasTimeSeries loadTimeSeries timeseries",
  "Docflume has no revisions": "getRevisionsCount",
  "Docflume has no compare-exchange values": "cmpxchg",
  "it belongs to RavenDB's queries": "include Raven_ExplodeArgs",
};
const buildUnsupportedFunction = (name, reason) => () => {
  throw new Error(`${name}() is not available: ${reason}`);
};
for (const [reason, names] of Object.entries(UNSUPPORTED_FUNCTIONS)) {
  for (const name of names.split(" ")) defineMembers(globalThis, { [name]: buildUnsupportedFunction(name, reason) });
}

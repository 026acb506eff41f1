// Null propagation, and patches for the built-ins that would otherwise distinguish a wrapped number from a primitive.

const { unwrap, isStrictlyEqual, toCollectionKey, checkDate, parseTime, withUnwrappedResult } = host;
const { apply, construct } = Reflect;
const { isNaN } = Number;

// Defines non-enumerable properties, as the standard does for built-ins.
const defineMembers = (target, members) => {
  for (const name of Object.keys(members)) {
    const value = members[name];
    Object.defineProperty(target, name, { value, writable: true, configurable: true, enumerable: false });
  }
};

// Replaces each method of `target` in `names` with `buildReplacement(originalMethod, name)`.
const patchMethods = (target, names, buildReplacement) => {
  for (const name of names) defineMembers(target, { [name]: buildReplacement(target[name], name) });
};

// Replaces the global constructor `name` with a proxy that has the given `traps`.
const proxyConstructor = (name, traps) => {
  const constructor = new Proxy(globalThis[name], traps);
  defineMembers(constructor.prototype, { constructor });
  defineMembers(globalThis, { [name]: constructor });
};

Object.assign(host, { defineMembers, patchMethods, proxyConstructor });

// A script is synchronous, and no job queue runs after it.
for (const name of ["Promise", "WeakRef", "FinalizationRegistry", "Atomics"]) delete globalThis[name];
delete Array.fromAsync;

// A program reads properties from this object instead of from null or undefined.
host.nullObject = new Proxy({}, { get: () => null });

// A program calls these methods instead of those of undefined. Their names are `ARRAY_METHODS` in `syntax/chain.rs`.
const undefinedArray = { some: () => false, includes: () => false, every: () => true, concat: (first) => first };
for (const name of "map filter flat flatMap reverse slice sort splice toReversed toSorted toSpliced with".split(" ")) {
  undefinedArray[name] = () => [];
}
for (const name of ["indexOf", "lastIndexOf", "findIndex", "findLastIndex"]) {
  undefinedArray[name] = () => -1;
}
for (const name of ["reduce", "reduceRight"]) {
  undefinedArray[name] = (_callback, ...initialValues) => (initialValues.length > 0 ? initialValues[0] : null);
}
host.undefinedArray = undefinedArray;

host.requireIterable = (value) => {
  if (value === undefined || value === null) throw new Error(`a 'for...of' loop cannot iterate over ${value}`);
  return value;
};

// As in RavenDB, reducing an empty array without an initial value returns null instead of throwing.
patchMethods(Array.prototype, ["reduce", "reduceRight"], (reduce) =>
  function (callback) {
    if (this.length === 0 && arguments.length === 1 && typeof callback === "function") return null;
    return apply(reduce, this, arguments);
  });

patchMethods(Array.prototype, ["filter", "some", "every", "find", "findIndex", "findLast", "findLastIndex"], (search) =>
  function (predicate, thisArgument) {
    return search.call(this, withUnwrappedResult(predicate), thisArgument);
  });

const { map } = Array.prototype;
patchMethods(Array.prototype, ["includes", "indexOf", "lastIndexOf"], (search) =>
  function (target, ...optionalArguments) {
    if (typeof unwrap(target) !== "number" || isNaN(target)) return apply(search, this, arguments);
    const matches = apply(map, this, [(element) => isStrictlyEqual(element, target)]);
    return apply(search, matches, [true, ...optionalArguments]);
  });

// A number that a double cannot represent stays wrapped, so that it differs from other numbers with the same double.
const toKey = (value) => (typeof value === "object" ? toCollectionKey(value) : value);
const withNormalizedKey = (method) =>
  function (key, value) {
    return apply(method, this, [toKey(key), value]);
  };
patchMethods(Set.prototype, ["add", "has", "delete"], withNormalizedKey);
patchMethods(Map.prototype, ["get", "set", "has", "delete"], withNormalizedKey);
patchMethods(Map, ["groupBy"], (groupBy) => (elements, getKey) =>
  groupBy(elements, (element, index) => toKey(getKey(element, index))));
patchMethods(Number, ["isInteger", "isSafeInteger", "isFinite", "isNaN"], (predicate) => (value) =>
  predicate(unwrap(value)));
patchMethods(Object, ["is"], (isSameValue) => (left, right) => isSameValue(toKey(left), toKey(right)));
proxyConstructor("Boolean", { apply: (_target, _thisArgument, [value]) => !!unwrap(value) });

// RFC 3339 allows only four-digit years. `toJSON` calls this method too.
patchMethods(Date.prototype, ["toISOString"], (toISOString) =>
  function () {
    const text = toISOString.call(this);
    checkDate(this);
    return text;
  });

// Boa parses fewer date formats than RavenDB does.
const { parse: parseStandardDate } = Date;
const parseDate = (text) => {
  const millis = parseTime(text);
  return isNaN(millis) ? parseStandardDate(text) : millis;
};
defineMembers(Date, { parse: (text) => parseDate(String(text)) });
proxyConstructor("Date", {
  construct(target, argumentList, newTarget) {
    const isText = argumentList.length === 1 && typeof argumentList[0] === "string";
    return construct(target, isText ? [parseDate(argumentList[0])] : argumentList, newTarget);
  },
});

// Versions of `JSON.parse` and `JSON.stringify` that preserve number literals.

const { unwrap, defineMembers, isWrapped, parseJson, parseJsonSources, toRawJson } = host;
const { stringify, isRawJSON } = JSON;

// The standard's InternalizeJSONProperty. `source` is the node of `parseJsonSources` for `holder[key]`.
const reviveProperty = (holder, key, source, reviver) => {
  const value = holder[key];
  const context = {};
  if (typeof unwrap(value) === "object" && value !== null) {
    const childKeys = Array.isArray(value) ? Array.from(value.keys(), String) : Object.keys(value);
    for (const childKey of childKeys) {
      const childSource = typeof source === "object" ? source[childKey] : undefined;
      const child = reviveProperty(value, childKey, childSource, reviver);
      if (child === undefined) {
        Reflect.deleteProperty(value, childKey);
      } else {
        Reflect.defineProperty(value, childKey, { value: child, writable: true, enumerable: true, configurable: true });
      }
    }
  } else if (typeof source === "string" && Object.is(parseJson(source), value)) {
    context.source = source;
  }
  return reviver.call(holder, key, value, context);
};

// Passes a wrapped number to `replacer`, instead of the raw JSON that its `toJSON` returns.
const adaptReplacer = (replacer) =>
  function (key, value) {
    const isConverted = isRawJSON(value) && isWrapped(this[key]);
    return toRawJson(key, replacer.call(this, key, isConverted ? this[key] : value));
  };

defineMembers(JSON, {
  parse(text, reviver) {
    const json = `${text}`;
    const value = parseJson(json);
    if (typeof reviver !== "function") return value;
    return reviveProperty({ "": value }, "", parseJsonSources(json), reviver);
  },
  stringify(value, replacer, indent) {
    if (Array.isArray(replacer)) return stringify(value, replacer, indent);
    return stringify(value, typeof replacer === "function" ? adaptReplacer(replacer) : toRawJson, indent);
  },
});

// If the replacer is an array of property names, `toJSON` is the only hook that `stringify` calls.
defineMembers(Number.prototype, {
  toJSON(key) {
    return toRawJson(key, this);
  },
});

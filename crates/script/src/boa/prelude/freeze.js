// Freezes every object that a script can reach without having created it.

// The prototypes and accessors of these objects are intrinsics that no global refers to.
const generator = (function* () {})();
const iterators = [[].values(), ""[Symbol.iterator](), new Map().keys(), new Set().keys(), "".matchAll(/a/g)];
const iteratorHelpers = globalThis.Iterator ? [Iterator.from({ next() {} }), [].values().drop?.(0)] : [];
const argumentsObject = (function () {
  return arguments;
})();
const calleeDescriptor = Object.getOwnPropertyDescriptor(argumentsObject, "callee");

const pendingValues = [globalThis, host, generator, ...iterators, ...iteratorHelpers, calleeDescriptor];

// Assigning to a property that a frozen prototype has, as in `error.name = "Invalid"`, throws. A setter allows it.
const errorTypes = [Error, AggregateError, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
for (const { prototype } of [Object, ...errorTypes]) {
  for (const name of Object.getOwnPropertyNames(prototype)) {
    const { value: inheritedValue, writable } = Object.getOwnPropertyDescriptor(prototype, name);
    if (!writable) continue;
    pendingValues.push(inheritedValue);
    Object.defineProperty(prototype, name, {
      get: () => inheritedValue,
      set(value) {
        Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true });
      },
    });
  }
}

const frozenObjects = new WeakSet();
while (pendingValues.length > 0) {
  const object = pendingValues.pop();
  const isPrimitive = Object(object) !== object;
  if (isPrimitive || frozenObjects.has(object)) continue;
  frozenObjects.add(object);
  Object.freeze(object);
  pendingValues.push(Object.getPrototypeOf(object));
  for (const name of Reflect.ownKeys(object)) {
    const { value, get, set } = Object.getOwnPropertyDescriptor(object, name);
    pendingValues.push(value, get, set);
  }
}

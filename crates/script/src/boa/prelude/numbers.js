// The conversions of a number to text and to `BigInt`, which use its exact digits if a double cannot represent them.

const { unwrap, patchMethods, proxyConstructor, getDigits, getIntegerDigits, formatDigits } = host;

patchMethods(Number.prototype, ["toString"], (toString) =>
  function (radix) {
    if (typeof this === "number") return toString.call(this, radix);
    if (radix === undefined || unwrap(radix) === 10) return getDigits(this) ?? toString.call(this);
    const digits = getIntegerDigits(this);
    return digits === undefined ? toString.call(this, radix) : BigInt(digits).toString(radix);
  });

patchMethods(Number.prototype, ["toFixed", "toExponential", "toPrecision"], (format, methodName) =>
  function (digitCount) {
    // This call also validates `digitCount`.
    const formattedDouble = format.call(this, digitCount);
    if (typeof this === "number") return formattedDouble;
    return formatDigits(this, methodName, digitCount) ?? formattedDouble;
  });

proxyConstructor("BigInt", {
  apply: (toBigInt, _thisArgument, [value]) => toBigInt(getIntegerDigits(value) ?? getDigits(value) ?? value),
});

/** @type {[number, string][]} */
const UNITS = [
  [3.6e12, "h"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];

/** @param {number} ns */
function unitOf(ns) {
  return UNITS.find(([size]) => Math.abs(ns) >= size) ?? /** @type {const} */ ([1, "ns"]);
}

/** @param {number} ns */
export function duration(ns) {
  const [size, unit] = unitOf(ns);
  return `${Number((ns / size).toPrecision(3))} ${unit}`;
}

/**
 * With enough digits to tell it from a moment one step away.
 * @param {number} ns
 * @param {number} step
 * @param {number} latest sets the unit, so that an axis has only one
 */
export function moment(ns, step, latest = ns) {
  const [size, unit] = unitOf(Math.min(latest, 1e9));
  const digits = Math.min(Math.max(Math.ceil(Math.log10(size / step) - 1e-9), 0), 9);
  return `${(ns / size).toFixed(digits)} ${unit}`;
}

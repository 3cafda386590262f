// Numbers, times and records as a person reads them.

const COUNT = new Intl.NumberFormat("en");
const MEASURE = new Intl.NumberFormat("en", { maximumSignificantDigits: 6, useGrouping: "min2" });
const SCORE = new Intl.NumberFormat("en", { minimumFractionDigits: 1, maximumFractionDigits: 1 });
const UNITS = Object.entries({ d: 86_400, h: 3_600, min: 60 });
const MAX_TEXT_LENGTH = 500;

export const count = COUNT.format;

export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function measure(number) {
  const size = Math.abs(number);
  return size >= 1e12 || (size < 1e-6 && size > 0) ? number.toExponential(3) : MEASURE.format(number);
}

export function score(number) {
  return number === null ? "none" : number < 1e9 ? SCORE.format(number) : measure(number);
}

/** From ISO 8601, or from milliseconds since 1970. */
export function time(when) {
  return (typeof when === "string" ? when : new Date(when).toISOString()).slice(0, 19).replace("T", " ");
}

export function moment(record) {
  return record.time ? `${time(record.time)} UTC` : `step ${count(record.step)}`;
}

export function duration(seconds) {
  const [unit, length] = UNITS.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.round(seconds / length)} ${unit}`;
}

/** A kept field, which may be any JSON value. */
export function field(value) {
  const text = typeof value === "string" ? value : value === null ? "–" : JSON.stringify(value);
  return text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}…` : text;
}

export function clusterName({ key, label }) {
  return key === undefined ? `${label}` : `${key}/${label}`;
}

export function start({ since, early }) {
  if (early) return "in the warm-up";
  return typeof since === "string"
    ? time(since)
    : typeof since === "number"
      ? `step ${count(since)}`
      : "unknown";
}

export function place(values, axes) {
  if (!values) return "";
  if (axes.kind === "map") {
    const [east, north] = axes.names.map((name) => values[name] * axes.degrees);
    return `${Math.abs(north).toFixed(3)}° ${north < 0 ? "S" : "N"}, ${Math.abs(east).toFixed(3)}° ${east < 0 ? "W" : "E"}`;
  }
  const parts = Object.entries(values).map(
    ([name, value]) => `${name} ${measure(Number(value.toPrecision(4)))}`,
  );
  return parts.slice(0, 3).join(", ") + (parts.length > 3 ? ", …" : "");
}

/** Text speaks for itself, but a number needs its name. */
export function fieldValues(fields) {
  const known = Object.entries(fields ?? {}).filter(([, value]) => value !== null);
  return known
    .map(([name, value]) => (typeof value === "string" ? field(value) : `${name} ${field(value)}`))
    .join(" · ");
}

export function example({ example }) {
  return fieldValues(example?.fields) || field(example?.id ?? "");
}

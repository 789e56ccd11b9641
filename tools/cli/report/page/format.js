// Numbers as text. What is unknown is a dash.

const UNKNOWN = "–";

const count = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const rounded = (number, digits = 3) => String(Number(number.toPrecision(digits)));
const percent = (share) => (Number.isFinite(share) ? `${(100 * share).toFixed(1)}%` : UNKNOWN);

/** "1.21 MB", in powers of 1000. */
function withPrefix(amount, unit = "") {
  if (!Number.isFinite(amount)) return UNKNOWN;
  const prefixes = ["", "k", "M", "G", "T", "P"];
  let power = 0;
  for (; amount >= 999.5 && power < prefixes.length - 1; power++) amount /= 1000;
  return `${rounded(amount)} ${prefixes[power]}${unit}`.trimEnd();
}

function duration(microseconds) {
  if (!Number.isFinite(microseconds)) return UNKNOWN;
  if (microseconds >= 999500) return `${rounded(microseconds / 1e6)} s`;
  if (microseconds >= 999.5) return `${rounded(microseconds / 1e3)} ms`;
  if (microseconds > 0 && microseconds < 1)
    return `${Number((microseconds * 1e3).toFixed(0)) || "<1"} ns`;
  return `${rounded(microseconds)} µs`;
}

const errorText = (error) =>
  error === 0 ? "0" : Number.isFinite(error) ? error.toExponential(1) : UNKNOWN;

// Numbers and times as people read them. Times are UTC throughout.

export const NONE = "–";
const UNITS = ["bit/s", "kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"];

/** The unit that suits this rate, and its size in bit/s. */
export function unitOf(bps) {
  let power = 0;
  while (power < UNITS.length - 1 && Math.abs(bps) >= 999.5 * 1000 ** power) power++;
  return [UNITS[power], 1000 ** power];
}

export function rate(bps) {
  if (bps == null) return NONE;
  const [unit, size] = unitOf(bps);
  return `${Number((bps / size).toPrecision(3))} ${unit}`;
}

export const percent = (share, digits = 0) =>
  share == null ? NONE : `${(100 * share).toFixed(digits)}%`;
export const count = (number) => (number == null ? NONE : number.toLocaleString("en"));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export const seconds = (time) => (typeof time === "string" ? Date.parse(time) / 1000 : time);
export const iso = (time) => `${new Date(1000 * seconds(time)).toISOString().slice(0, 19)}Z`;

/** Seconds show only where they matter, as with a step under a minute. */
export function clock(time, exact = false) {
  return time == null
    ? NONE
    : iso(time)
        .slice(0, exact ? 19 : 16)
        .replace("T", " ");
}

/** In its two largest units, such as `1h 5m`. */
export function duration(total) {
  if (total == null) return NONE;
  let left = Math.round(Math.abs(total));
  const parts = Object.entries({ d: 86400, h: 3600, m: 60, s: 1 }).map(([unit, size]) => {
    const whole = Math.floor(left / size);
    left %= size;
    return whole ? whole + unit : "";
  });
  const first = parts.findIndex(Boolean);
  return first < 0
    ? "0s"
    : parts
        .slice(first, first + 2)
        .join(" ")
        .trim();
}

/** The lower ends of the utilization bands, whose colours are `--load-0` and on. */
export const BANDS = [0, 0.25, 0.5, 0.75, 0.9, 1];
export const band = (utilization) =>
  Math.max(
    0,
    BANDS.findLastIndex((low) => utilization + 0.005 >= low),
  ); // as it is rounded;

const digits = (n, most) => n.toLocaleString("en", {maximumFractionDigits: most});

export const count = n => digits(n, 0);
export const rate = n => digits(n, n < 10 ? 1 : 0);
export const short = n => n.toLocaleString("en", {notation: "compact", maximumSignificantDigits: 3});
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const secondsBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / 1000;

export function duration(seconds) {
  if (seconds < 0.9995) return `${rate(seconds * 1000)} ms`;
  if (seconds < 100) return `${rate(seconds)} s`;
  if (seconds < 6000) return `${rate(seconds / 60)} min`;
  if (seconds < 172800) return `${rate(seconds / 3600)} h`;
  return `${rate(seconds / 86400)} days`;
}

export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${rate(n / 1024 ** power)} ${units[power]}`;
}

// clock adds the date to a time that is not today's.
export function clock(time) {
  const at = new Date(time), hours = at.toLocaleTimeString("en-GB");
  return at.toDateString() === new Date().toDateString() ? hours : `${at.toLocaleDateString("sv")} ${hours}`;
}

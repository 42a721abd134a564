// Formats. A figure that the server does not know is null, and is shown as a dash, never as 0.

export const dash = "–";
const orDash = format => n => n == null || Number.isNaN(n) ? dash : format(n);

export const count = orDash(n => n.toLocaleString("en-US"));
export const short = orDash(n => count(Number(n.toPrecision(3))));
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = orDash(fraction => `${(fraction * 100).toFixed(1)}%`);
export const perSecond = orDash(n => `${count(n < 100 ? Number(n.toFixed(1)) : Math.round(n))}/s`);

function scaled(n, units) {
  let i = 0;
  while (n / 1000 ** i >= 999.5 && i < units.length - 1) i++;
  return `${short(n / 1000 ** i)} ${units[i]}`;
}

export const bytes = orDash(n => scaled(Math.round(n), ["B", "kB", "MB", "GB", "TB"]));
export const byteRate = orDash(n => `${bytes(n)}/s`);
export const duration = orDash(seconds => seconds ? scaled(seconds * 1e9, ["ns", "µs", "ms", "s"]) : "0 ms");
export const nanoseconds = n => duration(n / 1e9);
export const clockTime = milliseconds => new Date(milliseconds).toLocaleTimeString("en-GB");

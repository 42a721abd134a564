// Charts of the last minute. One is 59 seconds wide and 100 high, with the newest point at the right.

import { h } from "./dom.js";
import { shownAnswer } from "./state.js";

const span = 59;
const longestStep = 2; // seconds; points farther apart are not joined, as the process stood still between them

const canvas = (attributes, ...children) =>
  h("svg", { viewBox: `0 0 ${span} 100`, preserveAspectRatio: "none", ...attributes }, children);

// dated pairs each point of a history with its age in seconds, and leaves out those that are too old.
function dated(history, ages = shownAnswer().Ages ?? []) {
  return (history ?? []).map((point, i) => ({ point, age: ages.at(i - history.length) ?? Infinity }))
    .filter(({ age }) => age <= span + 0.5);
}

// ceiling returns a round number that is above every value, and at least floor.
function ceiling(values, floor) {
  const most = Math.max(floor, ...values.map(v => v * 1.05));
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 3, 4, 6, 8].find(step => power * step >= most * 0.999) ?? 10);
}

// stretches splits a series wherever it is unknown.
function stretches(points, read) {
  const found = [];
  let last;
  for (const { point, age } of points) {
    const now = read(point) == null ? undefined : { x: Math.max(0, span - age), value: read(point) };
    if (now && (!last || now.x - last.x > longestStep)) found.push([]);
    if (now) found.at(-1).push(now);
    last = now;
  }
  return found;
}

function curve(points, read, top, colour) {
  return h("g", { class: colour }, stretches(points, read).map(stretch => {
    const line = stretch.map(({ x, value }) => `${x.toFixed(2)},${(100 - 100 * value / top).toFixed(1)}`).join("L");
    return [
      h("path", { class: "area", d: `M${stretch[0].x.toFixed(2)},100L${line}V100Z` }),
      h("path", { class: "curve", d: `M${line}h0` }),
    ];
  }));
}

export function spark(history, read, colour) {
  const top = Math.max(1e-9, ...(history ?? []).map(read)) * 1.1;
  return canvas({ class: "spark", "aria-hidden": true }, curve(dated(history), read, top, colour));
}

// A chart's time runs up to the present, or up to the end of what it shows, which then has no present reading.
const running = { points: dated, reading: history => history?.at(-1), before: "ago", end: "now" };
const ended = {
  points: history => dated(history, history?.map((_, i) => history.length - 1 - i)),
  reading: () => undefined, before: "before", end: "closed",
};

// chart draws series of a history, each given as [key, label, colour].
export const chart = (title, history, format, floor, ...series) => plot(running, title, history, format, floor, series);

// endedChart is chart for a connection or room that has closed.
export const endedChart = (title, history, format, floor, ...series) => plot(ended, title, history, format, floor, series);

function plot(time, title, history, format, floor, series) {
  const points = time.points(history);
  const top = ceiling(series.flatMap(([key]) => points.map(({ point }) => point[key])), floor);
  return h("figure", {},
    h("figcaption", {}, title),
    h("dl", { class: "readings" }, series.map(([key, label, colour]) =>
      h("div", { class: `reading ${colour}` }, h("dt", {}, label), h("dd", {}, format(time.reading(history)?.[key]))))),
    h("div", { class: "axis top" }, format(top)),
    canvas({ class: "plot", role: "img", "aria-label": `${title}, over a minute` },
      h("path", { class: "grid", d: `M0,0H${span}M0,50H${span}M0,100H${span}` }),
      series.map(([key, , colour]) => curve(points, point => point[key], top, colour)),
      points.toReversed().map(({ point, age }) => h("rect", { class: "moment", x: span - Math.round(age) - 0.5, width: 1, height: 100 },
        h("title", {}, `${Math.round(age)} s ${time.before}: ${series.map(([key, label]) => `${label} ${format(point[key])}`).join(", ")}`)))),
    h("div", { class: "axis" }, h("span", {}, `1 min ${time.before}`), h("span", {}, time.end)));
}

export function charts(...figures) {
  const present = figures.filter(Boolean);
  for (const figure of present) figure.classList.add("card");
  return h("div", { class: "charts" }, present);
}

// Tables, and the panel with the details of a row.

import { card, empty, h, soft } from "./dom.js";
import { clockTime, count, plural } from "./format.js";
import { rearranged } from "./frozen.js";
import { asked, chosen, isAnswered, link, page, shownAnswer, sortOrder } from "./state.js";

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: any) => unknown} cell Returns children, as h takes them.
 * @property {string} [class]
 * @property {string} [sort] The server's name for the column's order, if it sorts.
 * @property {(row: any) => number | string | undefined} [by] The key of that order, for sorting while paused.
 */

/**
 * @typedef {object} Table
 * @property {Column[]} columns
 * @property {(row: any) => string[]} text What the filter searches while paused.
 * @property {(row: any) => string | false} [rowClass]
 * @property {(row: any) => number} [depth] In a tree, whose rows each follow their parent.
 * @property {(row: any) => boolean} [isCollapsed]
 */

/**
 * @typedef {object} Captions
 * @property {string} title
 * @property {string | false} note Stands beside the title.
 * @property {string} hint What the filter takes.
 * @property {Element} none Stands in for a table with no rows.
 * @property {(string | false)[]} [caveats] What the rows leave out.
 */

/** @param {Column} column */
function heading({ title, sort, class: style = "" }) {
  const now = sortOrder();
  const direction = now === sort ? "ascending" : now === `-${sort}` && "descending";
  const descend = direction ? direction === "ascending" : style.includes("number");
  return h("th", { class: style, scope: "col", "aria-sort": direction },
    sort ? link({ sort: (descend ? "-" : "") + sort, offset: "" }, { "data-key": `sort ${sort}` }, title) : title);
}

function table(data, description, none) {
  const { columns, rowClass } = description;
  const rows = page.paused ? rearranged(data.Rows, description) : data.Rows;
  const filter = page.paused ? chosen("filter") || asked("filter") : asked("filter");
  if (!rows.length) return filter ? empty("Nothing matches", `No row ${page.paused ? "of the paused data " : ""}has “${filter}”.`) : none;
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map(heading))),
    h("tbody", {}, rows.map(row => h("tr", { class: rowClass?.(row) },
      columns.map(column => h("td", { class: column.class, "data-label": column.title || false }, column.cell(row))))))));
}

// pager turns the pages of a table whose offset is kept under the key.
function pager({ Offset, Total, PageSize, Rows }, key) {
  if (Total <= PageSize) return null;
  const turn = (way, text, offset, possible) => possible && !page.paused
    ? link({ [key]: Math.max(0, offset) || "" }, { id: `${way}-${key}`, class: "button", "aria-label": `${way} page`, "data-key": `${way} ${key}` }, text)
    : h("span", { class: "button", "aria-hidden": true }, text);
  return [
    soft(`${count(Offset + 1)}–${count(Offset + Rows.length)} of ${count(Total)}`),
    turn("previous", "‹", Offset - PageSize, Offset > 0),
    turn("next", "›", Offset + PageSize, Offset + PageSize < Total),
  ];
}

const caveat = text => text ? h("p", { class: "caveat" }, text) : null;

// pausedCaveat says so if the page is paused with only some of a table's rows.
function pausedCaveat({ Total, Rows }) {
  const partial = page.paused && (Total > Rows.length || asked("filter") !== "");
  return partial && `While paused, sorting and filtering reach only the ${plural(Rows.length, "row")} that the page has.`;
}

/**
 * listing is a view's main table, with a filter and pages.
 * @param {any} data
 * @param {Table & Captions} description
 */
export function listing(data, { title, note, hint, none, caveats = [], ...description }) {
  return h("div", { class: "card", id: "listing" },
    h("div", { class: "bar" },
      h("h2", {}, title), h("span", { class: "note" }, note),
      h("input", { id: "filter", type: "search", value: chosen("filter"), placeholder: hint, "aria-label": hint, autocomplete: "off", spellcheck: "false" }),
      pager(data, "offset")),
    caveat([...caveats, pausedCaveat(data)].filter(Boolean).join(" ")),
    table(data, description, none));
}

export const countedSince = () => `since ${clockTime(shownAnswer().Since)}`;

/**
 * recentlyClosed lists what has closed, newest first, and says from when and how much of it is kept.
 * @param {any} data
 * @param {Table} description
 */
export function recentlyClosed(data, description) {
  const dropped = data.Dropped > 0 && `; ${count(data.Dropped)} older dropped`;
  const note = [`${count(data.Kept)} ${countedSince()}`, dropped];
  return h("div", { class: "card", id: "closed" },
    h("div", { class: "bar" }, h("h2", {}, "Recently closed"), h("span", { class: "note" }, note), pager(data, "closed")),
    data.Kept > 0 && [caveat(pausedCaveat(data)), table(data, description)]);
}

// pick is the link that selects its row.
export const pick = (key, value, ...text) => link({ [key]: value }, { class: "pick", "data-key": `${key} ${value}` }, text);
export const selectedIf = (key, value) => chosen(key) === value && "selected";

export function panel(key, title, style, ...content) {
  return h("aside", { class: `card ${style}`, "aria-label": "Details" },
    h("div", { class: "bar" }, h("h2", {}, title), link({ [key]: "" }, { id: "close", class: "button", "aria-label": "Close" }, "×")),
    content);
}

// missingPanel is for a choice that the answer on the page lacks. It is gone only if the server has said so.
export function missingPanel(key, title, gone) {
  const waiting = page.paused ? empty("Not in the paused data", "Resume to see it.") : empty("Loading", "");
  return panel(key, title, "", isAnswered(key) ? gone : waiting);
}

export const split = (list, detail) => h("div", { class: "split" }, h("div", { class: "stack" }, list), detail);
export const nothing = (title, text) => [card(empty(title, text))];

// roomsLeftOut says of a view of the host that its rooms have their own.
export const roomsLeftOut = what => shownAnswer().HasRooms && !chosen("room") && `Each room has its own ${what}: select it under Rooms.`;

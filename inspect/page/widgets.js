// Elements, formats, charts and tables. Text enters the page only as text nodes
// and attribute values, and the page's policy forbids anything else.

const svgTags = new Set(["svg", "g", "path", "rect", "title"]);

// h makes an element. Attributes and children that are false or absent are left out.
function h(tag, attributes, ...children) {
  const present = value => value !== false && value != null;
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

// patch gives parent the children wanted. It changes only what differs, so that
// focus, scrolling, selected text and an open menu outlast a refresh.
function patch(parent, wanted) {
  wanted.forEach((fresh, i) => {
    const old = parent.childNodes[i];
    if (!old) return parent.append(fresh);
    if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
    if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== fresh.data) old.data = fresh.data;
      return;
    }
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    const value = fresh.value;
    patch(old, [...fresh.childNodes]);
    if (old.matches("select, input:not(:focus)") && old.value !== value) old.value = value;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

const count = n => n.toLocaleString("en-US");
const short = n => count(Number(n.toPrecision(3)));
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = fraction => `${(fraction * 100).toFixed(1)}%`;
const perSecond = n => `${n < 100 ? count(Number(n.toFixed(1))) : count(Math.round(n))}/s`;
const byteRate = n => `${bytes(n)}/s`;

function scaled(n, units) {
  let i = 0;
  for (; n >= 999.5 && i < units.length - 1; i++) n /= 1000;
  return `${short(n)} ${units[i]}`;
}
const bytes = n => scaled(Math.round(n), ["B", "kB", "MB", "GB", "TB"]);
const duration = seconds => seconds ? scaled(seconds * 1e9, ["ns", "µs", "ms", "s"]) : "0 ms";
const nanoseconds = n => duration(n / 1e9);

// latest formats the newest value of a series, which has none for its first second.
const latest = (history, key, format) => history?.length ? format(history.at(-1)[key]) : "–";

const tag = (text, colour = "soft") => h("span", { class: `tag ${colour}` }, text);
const empty = (title, text) => h("p", { class: "empty" }, h("strong", {}, title), text);
const facts = pairs => h("section", {}, h("dl", { class: "facts" },
  pairs.filter(Boolean).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])));

// A chart is 59 seconds wide and 100 high, with the newest point at the right.
const span = 59;
const canvas = (attributes, ...children) =>
  h("svg", { viewBox: `0 0 ${span} 100`, preserveAspectRatio: "none", ...attributes }, children);

// ceiling returns a round number that is above every value, and at least floor.
function ceiling(values, floor) {
  const most = Math.max(floor, ...values.map(v => v * 1.05));
  const power = 10 ** Math.floor(Math.log10(most));
  return power * [1, 2, 3, 4, 6, 8, 10].find(step => power * step >= most * 0.999);
}

function curve(values, top, colour) {
  if (!values.length) return null;
  const left = span - values.length + 1;
  const points = values.map((v, i) => `${left + i},${(100 - 100 * v / top).toFixed(1)}`).join("L");
  return h("g", { class: colour },
    h("path", { class: "area", d: `M${left},100L${points}V100Z` }),
    h("path", { class: "curve", d: `M${points}h0` }));
}

function spark(history, key, colour) {
  const values = (history ?? []).map(point => point[key]);
  return canvas({ class: "spark", "aria-hidden": true }, curve(values, Math.max(1e-9, ...values) * 1.1, colour));
}

// chart draws series of a history, each given as [key, label, colour].
function chart(title, history, format, floor, ...series) {
  history ??= [];
  const top = ceiling(series.flatMap(([key]) => history.map(point => point[key])), floor);
  return h("figure", {},
    h("figcaption", {}, title),
    h("dl", { class: "readings" }, series.map(([key, label, colour]) =>
      h("div", { class: `reading ${colour}` }, h("dt", {}, label), h("dd", {}, latest(history, key, format))))),
    h("div", { class: "axis top" }, format(top)),
    canvas({ class: "plot", role: "img", "aria-label": `${title} in the last minute` },
      h("path", { class: "grid", d: `M0,0H${span}M0,50H${span}M0,100H${span}` }),
      series.map(([key, , colour]) => curve(history.map(point => point[key]), top, colour)),
      history.toReversed().map((point, ago) => h("rect", { class: "moment", x: span - ago - 0.5, width: 1, height: 100 },
        h("title", {}, `${ago} s ago: ${series.map(([key, label]) => `${label} ${format(point[key])}`).join(", ")}`)))),
    h("div", { class: "axis" }, h("span", {}, "1 min ago"), h("span", {}, "now")));
}

function charts(...figures) {
  for (const figure of figures) figure.classList.add("card");
  return h("div", { class: "charts" }, figures);
}

// A column has a title and a cell(row), and may have a class and the server's name for its sort.
function heading({ title, sort, class: style = "" }) {
  const now = sortOrder();
  const direction = now === sort ? "ascending" : now === `-${sort}` && "descending";
  const descend = direction ? direction === "ascending" : style.includes("number");
  return h("th", { class: style, scope: "col", "aria-sort": direction },
    sort ? link({ sort: (descend ? "-" : "") + sort, offset: "" }, { "data-key": `sort ${sort}` }, title) : title);
}

function table(columns, rows, rowClass = () => false) {
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map(heading))),
    h("tbody", {}, rows.map(row => h("tr", { class: rowClass(row) },
      columns.map(column => h("td", { class: column.class }, column.cell(row))))))));
}

function pager({ Offset, Total, PageSize, Rows }) {
  if (Total <= PageSize) return null;
  const turn = (id, label, text, offset, possible) => possible
    ? link({ offset: Math.max(0, offset) || "" }, { id, class: "button", "aria-label": label, "data-key": id }, text)
    : h("span", { class: "button", "aria-hidden": true }, text);
  return [
    h("span", { class: "soft" }, `${count(Offset + 1)}–${count(Offset + Rows.length)} of ${count(Total)}`),
    turn("previous", "Previous page", "‹", Offset - PageSize, Offset > 0),
    turn("next", "Next page", "›", Offset + PageSize, Offset + PageSize < Total),
  ];
}

// listing is a table with a filter and pages.
function listing(data, { title, note, hint, none, columns, rowClass }) {
  const filter = state.get("filter") ?? "";
  return h("div", { class: "card" },
    h("div", { class: "bar" },
      h("h2", {}, title), h("span", { class: "note" }, note),
      h("input", { id: "filter", type: "search", value: filter, placeholder: hint, "aria-label": hint, autocomplete: "off", spellcheck: "false" }),
      pager(data)),
    data.Rows.length ? table(columns, data.Rows, rowClass)
      : filter ? empty("Nothing matches", `No row has “${filter}”.`) : none);
}

// pick is the link that selects its row.
const pick = (key, value, ...text) => link({ [key]: value }, { class: "pick", "data-key": `${key} ${value}` }, text);

function panel(key, title, style, ...content) {
  return h("aside", { class: `card ${style}`, "aria-label": "Details" },
    h("div", { class: "bar" }, h("h2", {}, title), link({ [key]: "" }, { id: "close", class: "button", "aria-label": "Close" }, "×")),
    content);
}

const split = (list, detail) => h("div", { class: "split" }, h("div", { class: "stack" }, list), detail);

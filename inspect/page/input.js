// The keyboard and the pointer.

import { dismissNotice, drawStatus, go, readState, togglePause } from "./app.js";
import { all, first, focused, part } from "./dom.js";
import { changed, chosen, freshTab, page, tabs } from "./state.js";

// currentRow is the one that has the focus, or else the selected one, if that is on this page.
const currentRow = () => focused().closest("tbody tr") ?? first("tr.selected");

// select chooses a row, and keeps it in sight of the details that may have opened over it.
function select(pick) {
  pick.focus();
  go(pick.hash);
  focused().closest("tr")?.scrollIntoView({ block: "nearest" });
}

// step selects the row below or above the current one. With none, it begins at the top or the bottom.
function step(by) {
  const row = currentRow();
  const picks = all(".pick");
  const from = picks.findIndex(pick => pick.closest("tr") === row);
  const listed = all("#listing .pick");
  const next = from >= 0 ? picks[from + by] : (listed.length ? listed : picks).at(by > 0 ? 0 : -1);
  if (next) select(next);
}

const follow = element => element && go(element.hash || "#");
const twist = expanded => follow(currentRow()?.querySelector(`.twist[aria-expanded="${expanded}"]`));

const keys = {
  "/": () => first("#filter")?.focus(),
  j: () => step(1),
  k: () => step(-1),
  "[": () => follow(first("#previous-offset")),
  "]": () => follow(first("#next-offset")),
  p: togglePause,
  Escape: () => follow(first("#close")),
  ...Object.fromEntries(Object.keys(tabs).map((view, i) => [i + 1, () => go(changed(freshTab(view)))])),
};
const rowKeys = { ArrowDown: keys.j, ArrowUp: keys.k, ArrowLeft: () => twist(true), ArrowRight: () => twist(false) };

// actionOf leaves the arrows to scroll the page unless something is selected, and the details if they have the focus.
function actionOf(key, focus) {
  if (focus.matches("input")) return { Escape: () => focus.blur(), Enter: keys.j, ArrowDown: keys.j }[key];
  if (focus.matches("select")) return undefined;
  const onRows = (currentRow() || first("#close")) && !focus.closest("aside");
  return keys[key] ?? (onRows && rowKeys[key]);
}

addEventListener("keydown", event => {
  const action = !event.ctrlKey && !event.metaKey && !event.altKey && actionOf(event.key, focused());
  if (!action) return;
  event.preventDefault();
  action();
});

addEventListener("input", event => {
  const { id, value } = /** @type {HTMLInputElement | HTMLSelectElement} */ (event.target);
  if (id === "filter") go(changed({ filter: value, offset: "", closed: "" }));
  if (id === "client") go(changed({ conn: value }));
});

addEventListener("click", event => {
  const target = /** @type {Element} */ (event.target);
  if (target.id === "dismiss") dismissNotice();
  const pick = target.closest("tr")?.querySelector(".pick");
  const plain = !event.ctrlKey && !event.metaKey && !event.shiftKey && getSelection()?.isCollapsed !== false;
  if (!(pick instanceof HTMLAnchorElement) || !plain || (target.closest("a") ?? pick) !== pick) return;
  event.preventDefault();
  if (pick.hash !== location.hash) history.pushState(null, "", pick.hash);
  select(pick);
});

part("pause").addEventListener("click", togglePause);
part("theme").addEventListener("click", () => {
  const dark = chosen("theme") ? chosen("theme") === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  go(changed({ theme: dark ? "light" : "dark" }));
});
addEventListener("hashchange", readState);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !page.paused) readState();
});
setInterval(drawStatus, 250); // the data grows old even while no answer comes
readState();

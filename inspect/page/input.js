// The keyboard and the pointer.

import { dismissNotice, drawStatus, go, readState, togglePause } from "./app.js";
import { $ } from "./dom.js";
import { changed, chosen, freshTab, page, tabs } from "./state.js";

// currentRow is the one that has the focus, or else the selected one, if that is on this page.
const currentRow = () => document.activeElement.closest("tbody tr") ?? document.querySelector("tr.selected");

// select chooses a row, and keeps it in sight of the details that may have opened over it.
function select(pick) {
  pick.focus();
  go(pick.hash);
  document.activeElement.closest("tr")?.scrollIntoView({ block: "nearest" });
}

// step selects the row below or above the current one. With none, it begins at the top or the bottom.
function step(by) {
  const picks = [...document.querySelectorAll(".pick")];
  const from = picks.indexOf(currentRow()?.querySelector(".pick"));
  const listed = [...document.querySelectorAll("#listing .pick")];
  const next = from >= 0 ? picks[from + by] : (listed.length ? listed : picks).at(by > 0 ? 0 : -1);
  if (next) select(next);
}

const follow = element => element && go(element.hash || "#");
const twist = expanded => follow(currentRow()?.querySelector(`.twist[aria-expanded="${expanded}"]`));

const keys = {
  "/": () => $("filter")?.focus(),
  j: () => step(1),
  k: () => step(-1),
  "[": () => follow($("previous-offset")),
  "]": () => follow($("next-offset")),
  p: togglePause,
  Escape: () => follow($("close")),
  ...Object.fromEntries(Object.keys(tabs).map((view, i) => [i + 1, () => go(changed(freshTab(view)))])),
};
const rowKeys = { ArrowDown: keys.j, ArrowUp: keys.k, ArrowLeft: () => twist(true), ArrowRight: () => twist(false) };

// actionOf leaves the arrows to scroll the page unless something is selected, and the details if they have the focus.
function actionOf(key, focus) {
  if (focus.matches("input")) return { Escape: () => focus.blur(), Enter: keys.j, ArrowDown: keys.j }[key];
  if (focus.matches("select")) return undefined;
  const onRows = (currentRow() || $("close")) && !focus.closest("aside");
  return keys[key] ?? (onRows && rowKeys[key]);
}

addEventListener("keydown", event => {
  const action = !event.ctrlKey && !event.metaKey && !event.altKey && actionOf(event.key, document.activeElement);
  if (!action) return;
  event.preventDefault();
  action();
});

addEventListener("input", ({ target }) => {
  if (target.id === "filter") go(changed({ filter: target.value, offset: "", closed: "" }));
  if (target.id === "client") go(changed({ conn: target.value }));
});

addEventListener("click", event => {
  const { target } = event;
  if (target.id === "dismiss") dismissNotice();
  const pick = target.closest("tr")?.querySelector(".pick");
  const plain = !event.ctrlKey && !event.metaKey && !event.shiftKey && getSelection().isCollapsed;
  if (!pick || !plain || (target.closest("a") ?? pick) !== pick) return;
  event.preventDefault();
  if (pick.hash !== location.hash) history.pushState(null, "", pick.hash);
  select(pick);
});

$("pause").addEventListener("click", togglePause);
$("theme").addEventListener("click", () => {
  const dark = chosen("theme") ? chosen("theme") === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  go(changed({ theme: dark ? "light" : "dark" }));
});
addEventListener("hashchange", readState);
document.addEventListener("visibilitychange", () => document.hidden || page.paused || readState());
setInterval(drawStatus, 250); // the data grows old even while no answer comes
readState();

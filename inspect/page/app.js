// State, polling and input. The state is the address's fragment, so that a
// selection survives a reload and can be sent to a colleague.

const $ = id => document.getElementById(id);
const refreshEvery = 1000;
const giveUpAfter = 10000;

let state = new URLSearchParams(location.hash.slice(1));
let paused = false;
let shown; // the view on the page, and its data
let problem = "";
let timer, request;

const currentView = () => Object.hasOwn(views, state.get("view")) ? state.get("view") : "connections";
const sortOrder = () => state.get("sort") ?? views[currentView()].sort;

// changed returns the fragment for the state with some keys changed. An empty value removes its key.
function changed(changes) {
  const next = new URLSearchParams(state);
  for (const [key, value] of Object.entries(changes)) {
    if (value === "") next.delete(key);
    else next.set(key, value);
  }
  return `#${next}`;
}

const link = (changes, attributes, ...children) => h("a", { href: changed(changes), ...attributes }, children);
const freshTab = view => ({ view, filter: "", sort: "", offset: "" });
const tabLink = (view, attributes, text) => link(freshTab(view), attributes, text);

// go changes the state without adding to the browser's history.
function go(fragment) {
  history.replaceState(null, "", fragment);
  readState();
}

function readState() {
  state = new URLSearchParams(location.hash.slice(1));
  if (shown?.view !== currentView()) {
    shown = null;
    draw();
  }
  refresh();
}

function draw() {
  const focused = document.activeElement?.dataset.key;
  const stalled = shown?.data.Stalled;
  const [status, colour] = problem ? ["No data", "red"] : paused ? ["Paused", "amber"]
    : stalled ? ["Not ticking", "amber"] : shown ? ["Live", "teal"] : ["Loading", "soft"];
  const alert = problem || (stalled ? "The game loop is not calling World.Tick. This is what was last seen." : "");

  document.title = `${views[currentView()].title} · Farcall inspector`;
  document.documentElement.dataset.theme = state.get("theme") ?? "";
  patch($("tabs"), Object.entries(views).map(([view, { title }]) => tabLink(view, { "aria-current": view === currentView() && "page" }, title)));
  patch($("status"), [new Text(status)]);
  patch($("alert"), alert ? [new Text(alert)] : []);
  patch($("pause"), [new Text(paused ? "Resume" : "Pause")]);
  patch($("main"), shown ? views[shown.view].draw(shown.data) : []);
  $("status").className = colour;
  $("main").className = problem ? "stale" : "";

  // Rows move when they are sorted by a live figure. The focus follows its row.
  if (focused) [...document.querySelectorAll("[data-key]")].find(e => e.dataset.key === focused)?.focus({ preventScroll: true });
}

async function ask(view, signal) {
  const query = new URLSearchParams(state);
  query.set("view", view);
  query.set("sort", sortOrder());
  // Without the user name and password that the page's own address may hold, which fetch refuses.
  const response = await fetch(`${location.origin}${location.pathname}?${query}`, { signal })
    .catch(() => { throw new Error("The server does not answer."); });
  if (!response.ok) throw new Error(`The server answered ${response.status}: ${(await response.text()).slice(0, 300).trim()}`);
  return response.json();
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const mine = request = new AbortController();
  const view = currentView();
  const started = performance.now();
  timer = setTimeout(() => mine.abort(), giveUpAfter);
  const { data, error } = await ask(view, mine.signal).then(data => ({ data }), error => ({ error }));
  if (request !== mine) return;

  clearTimeout(timer);
  problem = error?.message ?? "";
  if (data) shown = { view, data };
  const hurry = data?.Reading && !data.Stalled;
  if (!paused && !document.hidden) timer = setTimeout(refresh, hurry ? 0 : refreshEvery - (performance.now() - started));
  draw();
}

function togglePause() {
  paused = !paused;
  clearTimeout(timer);
  request?.abort();
  request = null;
  draw();
  if (!paused) refresh();
}

// step selects the row below or above the one that has the focus, or is selected.
function step(by) {
  const picks = [...document.querySelectorAll(".pick")];
  const from = document.activeElement.closest("tbody tr") ?? document.querySelector("tr.selected");
  const next = picks[from ? picks.indexOf(from.querySelector(".pick")) + by : 0];
  if (!next) return;
  next.focus();
  go(next.hash);
}

const follow = element => element && go(element.hash || "#");
const twist = expanded => follow(document.activeElement.closest("tr")?.querySelector(`.twist[aria-expanded="${expanded}"]`));

const keys = {
  "/": () => $("filter")?.focus(),
  "j": () => step(1),
  "k": () => step(-1),
  "[": () => follow($("previous")),
  "]": () => follow($("next")),
  "p": togglePause,
  "Escape": () => follow($("close")),
  ...Object.fromEntries(Object.keys(views).map((view, i) => [i + 1, () => go(changed(freshTab(view)))])),
};
const rowKeys = { ArrowDown: keys.j, ArrowUp: keys.k, ArrowLeft: () => twist(true), ArrowRight: () => twist(false) };

addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const focus = document.activeElement;
  const action = focus.matches("input") ? { Escape: () => focus.blur(), Enter: keys.j, ArrowDown: keys.j }[event.key]
    : !focus.matches("select") && (keys[event.key] ?? (focus.closest("tbody") && rowKeys[event.key]));
  if (!action) return;
  event.preventDefault();
  action();
});

addEventListener("input", ({ target }) => {
  if (target.id === "filter") go(changed({ filter: target.value, offset: "" }));
  if (target.id === "client") go(changed({ conn: target.value }));
});

addEventListener("click", ({ target }) => {
  if (!target.closest("a") && getSelection().isCollapsed) target.closest("tr")?.querySelector(".pick")?.click();
});

$("pause").addEventListener("click", togglePause);
$("theme").addEventListener("click", () => {
  const dark = state.has("theme") ? state.get("theme") === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  go(changed({ theme: dark ? "light" : "dark" }));
  draw();
});
addEventListener("hashchange", readState);
document.addEventListener("visibilitychange", () => document.hidden || paused || refresh());
readState();

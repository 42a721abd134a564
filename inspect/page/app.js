// Asking the server, and drawing its answers.

import { callsView } from "./calls.js";
import { connectionsView } from "./connections.js";
import { all, fill, focused, h, part } from "./dom.js";
import { clockTime } from "./format.js";
import { nodesView } from "./nodes.js";
import { replicationView } from "./replication.js";
import { closedRoomText, roomBanner, roomsView } from "./rooms.js";
import { changed, chosen, cleared, currentView, idKeys, page, sortOrder, tabLink, tabs } from "./state.js";
import { streamsView } from "./streams.js";
import { nothing, roomsLeftOut } from "./tables.js";

const views = {
  connections: connectionsView, calls: callsView, replication: replicationView,
  nodes: nodesView, streams: streamsView, rooms: roomsView,
};

// In milliseconds.
const refreshEvery = 1000;
const lateAfter = 2000;
const giveUpAfter = 10000;

let problem = ""; // why the last request failed
let notice = ""; // something that has happened, until it is dismissed
let timer, request;
let waitingSince; // when the oldest request that has had no answer was made
const frozen = new Map(); // while paused, what has been shown of each subject
const countingSince = new Map(); // of the host, and of each room

// A subject is a view, of the host or of one room.
const insideRoom = () => currentView() === "rooms" ? "" : chosen("room");
const subject = () => `${currentView()} ${insideRoom()}`;

// go changes the state without adding to the browser's history.
export function go(fragment) {
  history.replaceState(null, "", fragment);
  readState();
}

export function readState() {
  page.state = new URLSearchParams(location.hash.slice(1));
  if (page.shown?.subject !== subject()) page.shown = frozen.get(subject());
  if (page.paused && page.shown) {
    stopAsking();
    waitingSince = undefined;
  } else {
    refresh();
  }
  draw();
}

export function togglePause() {
  page.paused = !page.paused;
  frozen.clear();
  if (page.paused && page.shown) frozen.set(subject(), page.shown);
  readState();
}

export function dismissNotice() {
  notice = "";
  draw();
}

// condition returns the status, its colour, and what to warn of.
function condition() {
  const { shown, paused } = page;
  if (paused && shown) return ["Paused", "amber"];
  if (problem) return ["No data", "red", problem + (shown ? ` This is what it last said, at ${clockTime(shown.answer.Now)}.` : "")];
  const waited = performance.now() - (waitingSince ?? performance.now());
  if (!shown) return waited > lateAfter ? ["No answer", "red", `The server has not answered for ${Math.floor(waited / 1000)} s.`] : ["Loading", "soft"];
  const age = performance.now() - shown.receivedAt;
  // After a pause, or while the page was hidden, the data has aged through no fault of the server's.
  if (age > lateAfter && waited < lateAfter - refreshEvery) return ["Loading", "soft"];
  if (age > lateAfter) return ["No answer", "red", `This is ${Math.floor(age / 1000)} s old: the server has not answered since.`];
  const { Room, Stalled } = shown.answer;
  if (insideRoom() && !Room) return ["No room", "amber"];
  if (insideRoom() && Room.Cause) return ["Closed", "amber", closedRoomText(Room)];
  if (Stalled) return ["Not ticking", "amber", "The game loop has stopped, so calls wait, and the world is as it was last seen."];
  return ["Live", "teal"];
}

export function drawStatus() {
  const [status, colour, warning] = condition();
  fill(part("status"), status);
  fill(part("alert"), warning);
  part("status").className = colour;
  part("main").className = colour === "red" || status === "Loading" ? "stale" : "";
}

function viewOf({ View, Room }) {
  if (View) return views[currentView()](View);
  if (insideRoom() && !Room) return nothing("No such room", "It may have closed a while ago.");
  if (insideRoom() && Room.Cause) return nothing("The room has closed", "");
  if (insideRoom()) return nothing("No replicated world", "This room has none.");
  return nothing("No replicated world", roomsLeftOut("world") || "Pass a *replica.World to inspect.Handler to see its traffic and its nodes.");
}

function noticeOf() {
  const paused = page.paused && page.shown && `Paused: this view is as it was at ${clockTime(page.shown.answer.Now)}.`;
  const text = [paused, notice].filter(Boolean).join(" ");
  return [text && h("span", {}, text), notice && h("button", { id: "dismiss", type: "button" }, "Dismiss")];
}

function draw() {
  const focusedKey = focused().dataset.key;
  const answer = page.shown?.answer;
  document.title = `${tabs[currentView()].title} · Farcall inspector`;
  document.documentElement.dataset.theme = chosen("theme");
  fill(part("tabs"), Object.entries(tabs).map(([view, { title }]) => tabLink(view, { "aria-current": view === currentView() && "page" }, title)));
  fill(part("pause"), page.paused ? "Resume" : "Pause");
  fill(part("notice"), noticeOf());
  fill(part("room"), insideRoom() && roomBanner(answer?.Room));
  fill(part("main"), answer && viewOf(answer));
  drawStatus();

  // Elements are reused for other rows. The focus follows its row, and goes if that has.
  if (!focusedKey) return;
  const successor = all("[data-key]").find(element => element.dataset.key === focusedKey);
  if (successor) successor.focus({ preventScroll: true });
  else focused().blur();
}

// ask returns the server's answer, or else an error, with the key of the query that is to blame if there is one.
async function ask(query, signal) {
  const sent = new URLSearchParams(query);
  sent.set("view", currentView());
  sent.set("sort", sortOrder());
  try {
    // Without the user name and password that the page's own address may hold, which fetch refuses.
    const response = await fetch(`${location.origin}${location.pathname}?${sent}`, { signal });
    if (response.ok) return { answer: await response.json() };
    const text = (await response.text()).slice(0, 300).trim();
    const badKey = response.headers.get("Farcall-Bad-Key");
    if (query.has(badKey)) return { badKey, error: text.replace(/^inspect: /, "") };
    return { error: `The server answered ${response.status}: ${text}` };
  } catch {
    return { error: "The server does not answer." };
  }
}

function stopAsking() {
  clearTimeout(timer);
  request?.abort();
  request = undefined;
}

// noteBreaks tells the user if an answer does not go on from the last. It returns whether the query's IDs still hold.
function noteBreaks({ Run, Since }, query) {
  const restarted = page.run !== "" && page.run !== Run;
  const stale = query.has("run") && query.get("run") !== Run;
  if (restarted) { // a row of the last run would select whatever has its ID in this one
    page.shown = undefined;
    frozen.clear();
  }
  if (restarted || stale) {
    notice = `The server has restarted, so the counts begin anew.${stale ? " The selection was dropped, as its IDs may stand for something else." : ""}`;
    countingSince.clear();
  } else if (Since && (countingSince.get(insideRoom()) ?? Since) !== Since) {
    notice = `The counts and lists were reset at ${clockTime(Since)}, as they are when nobody has looked for a while.`;
  }
  page.run = Run;
  if (Since) countingSince.set(insideRoom(), Since);
  return !stale;
}

async function refresh() {
  stopAsking();
  const mine = new AbortController();
  const query = new URLSearchParams(changed({}).slice(1));
  const started = performance.now();
  request = mine;
  waitingSince ??= started;
  timer = setTimeout(() => mine.abort(), giveUpAfter);
  const { answer, error, badKey } = await ask(query, mine.signal);
  if (request !== mine) return;

  clearTimeout(timer);
  waitingSince = undefined;
  if (badKey) {
    notice = `Part of the address was ignored: ${error}`;
    return go(changed({ [badKey]: "" }));
  }
  problem = error ?? "";
  if (answer && !noteBreaks(answer, query)) return go(changed(cleared(idKeys)));
  if (answer) show(answer, query);
  const hurry = answer?.View?.Reading && !answer.Stalled;
  if (!page.paused && !document.hidden) timer = setTimeout(refresh, hurry ? 0 : refreshEvery - (performance.now() - started));
  draw();
}

function show(answer, query) {
  page.shown = { subject: subject(), answer, query, receivedAt: performance.now() };
  if (page.paused) frozen.set(subject(), page.shown);
  // An address that was typed in gets the run, so that it too notices a restart after a reload.
  if (!chosen("run") && idKeys.some(chosen)) {
    history.replaceState(null, "", changed({}));
    page.state.set("run", page.run);
  }
}

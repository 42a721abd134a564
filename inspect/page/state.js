// What the user has chosen is in the address's fragment, so that it survives a reload and can be sent to a colleague.

import { h } from "./dom.js";

// Each tab's title, and the order of its rows until another is chosen.
export const tabs = {
  connections: { title: "Connections", sort: "id" },
  calls: { title: "Calls", sort: "name" },
  replication: { title: "Replication", sort: "-bytes" },
  nodes: { title: "Nodes", sort: "age" },
  streams: { title: "Streams", sort: "conn" },
  rooms: { title: "Rooms", sort: "age" },
};

/**
 * @typedef {object} Shown What is on the page.
 * @property {string} subject The view, and the room that it is of.
 * @property {any} answer The type of that name in answer.go.
 * @property {URLSearchParams} query What the answer is to.
 * @property {number} receivedAt
 */

export const page = {
  state: new URLSearchParams(),
  paused: false,
  run: "", // tells the program that last answered from any before it
  shown: /** @type {Shown | undefined} */ (undefined),
};

export const chosen = key => page.state.get(key) ?? "";
export const currentView = () => Object.hasOwn(tabs, chosen("view")) ? chosen("view") : "connections";
export const sortOrder = () => chosen("sort") || tabs[currentView()].sort;
export const shownAnswer = () => page.shown?.answer;

// asked returns what a key was when the answer on the page was asked for.
export const asked = key => page.shown?.query.get(key) ?? "";
export const isAnswered = key => asked(key) === chosen(key);

// These keys hold IDs, which mean something only in one run of the program. All but the room do only in one room.
export const idKeys = ["room", "conn", "node", "stream", "collapsed"];
export const cleared = keys => Object.fromEntries(keys.map(key => [key, ""]));

// changed returns the fragment for the state with some keys changed. An empty value removes its key.
export function changed(changes) {
  const next = new URLSearchParams(page.state);
  const otherRoom = "room" in changes && changes.room !== chosen("room");
  for (const [key, value] of Object.entries({ ...(otherRoom && cleared([...idKeys, "function"])), ...changes })) {
    if (value === "") next.delete(key);
    else next.set(key, value);
  }
  if (!idKeys.some(key => next.has(key))) next.delete("run");
  else if (page.run && !next.has("run")) next.set("run", page.run);
  return `#${next}`;
}

export const link = (changes, attributes, ...children) => h("a", { href: changed(changes), ...attributes }, children);
export const freshTab = view => ({ view, ...cleared(["filter", "sort", "offset", "closed"]) });
export const tabLink = (view, attributes, text) => link(freshTab(view), attributes, text);

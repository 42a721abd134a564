import { chart, charts, endedChart, spark } from "./charts.js";
import { empty, facts, h, mono, remark, tag } from "./dom.js";
import { clockTime, count, duration, perSecond } from "./format.js";
import { chosen, link, shownAnswer, tabLink, tabs } from "./state.js";
import { listing, missingPanel, nothing, panel, pick, recentlyClosed, selectedIf, split } from "./tables.js";

const seats = r => r.MaxClients ? `${count(r.Clients)} of ${count(r.MaxClients)}` : count(r.Clients);
const stateColours = { stalled: "red", draining: "amber" };
const stateTag = state => tag(state, stateColours[state]);
const roomTags = r => r.States?.map(stateTag);
const roomRows = { rowClass: r => selectedIf("room", r.ID), text: r => [r.ID, r.Kind, r.Labels, r.Cause, ...r.States ?? []] };
// "stalled" stands in the column of ticks, where a long kind cannot push it out of sight.
const kindColumn = { title: "Kind", cell: r => [pick("room", r.ID, r.Kind), r.States?.filter(state => state !== "stalled").map(stateTag)] };
const roomIDColumn = { title: "ID", class: "long optional plain", cell: r => mono(r.ID) };
const labelsColumn = { title: "Labels", class: "plain", cell: r => r.Labels && mono(r.Labels) };

export const closedRoomText = r => `The room closed at ${clockTime(r.At)}: ${r.Cause}`;

// roomBanner tells the other views' user which room they are of. r is absent if the server does not know it.
export const roomBanner = r => [
  h("span", {}, "Inside the room ", r && [h("strong", {}, r.Kind), " "], mono(chosen("room")), r && [" ", mono(r.Labels), " ", roomTags(r)]),
  link({ room: "", offset: "", closed: "" }, { id: "leave", class: "button" }, "Back to the host"),
];

function roomPanel(data) {
  const r = [shownAnswer().Room, ...data.Rows, ...data.Closed.Rows].find(r => r?.ID === chosen("room"));
  if (!r) return missingPanel("room", chosen("room"), empty("No such room", "It may have closed a while ago."));
  const inside = Object.entries(tabs).filter(([view]) => view !== "rooms");
  const draw = r.Cause ? endedChart : chart;
  return panel("room", [r.Kind, " ", roomTags(r)], "",
    h("section", { class: "wrap" }, mono(r.ID)),
    r.Cause ? remark(closedRoomText(r), "red") : h("section", {},
      h("h3", {}, "Look inside"), h("p", { class: "links" }, inside.map(([view, { title }]) => tabLink(view, {}, title)))),
    draw("Ticks", r.TickRates?.map(Ticks => ({ Ticks })), perSecond, 1, ["Ticks", "rate", "teal"]),
    facts([
      r.Labels && ["Labels", mono(r.Labels)], ["Seats taken", seats(r)],
      ["Overruns", count(r.Overruns)], ["Time in World.Tick", duration(r.Now.TickTime)], ["Nodes", count(r.Nodes)],
    ]));
}

export function roomsView(data) {
  if (!shownAnswer().HasRooms) return nothing("No rooms", "They appear here once the RPC has a room.Host.");
  return [
    charts(
      chart("Rooms", data.History, count, 1, ["Rooms", "open", "teal"], ["Stalled", "stalled", "red"]),
      chart("Seats", data.History, count, 1, ["Clients", "taken", "blue"]),
      chart("Overruns", data.History, perSecond, 1, ["Overruns", "ticks that ended late", "amber"])),
    split([
      listing(data, {
        ...roomRows, title: "Rooms", note: `${count(data.Open)} open`, hint: "Filter by kind, ID, label or state",
        none: empty("No open rooms", "They appear here within a second of being made."),
        columns: [
          { ...kindColumn, sort: "kind", by: r => r.Kind },
          { ...roomIDColumn, title: "ID, by age", sort: "age", by: r => r.Order },
          { ...labelsColumn, sort: "labels", by: r => r.Labels },
          { title: "Seats", class: "number narrow", sort: "clients", by: r => r.Clients, cell: seats },
          { title: "Ticks", class: "number narrow", sort: "ticks", by: r => r.Now.Ticks,
            cell: r => r.Stalled ? stateTag("stalled") : perSecond(r.Now.Ticks) },
          { title: "", class: "medium optional", cell: r => spark(r.TickRates, rate => rate, "teal") },
          { title: "World.Tick", class: "number", sort: "time", by: r => r.Now.TickTime, cell: r => duration(r.Now.TickTime) },
          { title: "Overruns", class: "number narrow", sort: "overruns", by: r => r.Overruns,
            cell: r => h("span", { class: r.Overruns ? "amber" : "soft" }, count(r.Overruns)) },
          { title: "Nodes", class: "number narrow", sort: "nodes", by: r => r.Nodes, cell: r => count(r.Nodes) },
        ],
      }),
      recentlyClosed(data.Closed, {
        ...roomRows,
        columns: [
          kindColumn, roomIDColumn, labelsColumn,
          { title: "At", class: "number narrow", cell: r => clockTime(r.At) },
          { title: "Cause", class: "large wrap plain", cell: r => r.Cause },
        ],
      }),
    ], chosen("room") && roomPanel(data)),
  ];
}

import { chart, charts } from "./charts.js";
import { empty, h } from "./dom.js";
import { byteRate, bytes, count, duration, percent, perSecond, plural, short } from "./format.js";
import { shownAnswer } from "./state.js";
import { countedSince, listing, roomsLeftOut } from "./tables.js";

function motionCharts(history, isServer) {
  const waiting = chart(isServer ? "Inputs waiting to run" : "Inputs not yet confirmed", history, count, 1, ["Waiting", "most for one node", "amber"]);
  if (isServer) {
    return charts(
      chart("Inputs", history, perSecond, 1, ["Inputs", "run", "teal"], ["Late", "late", "amber"], ["Lost", "lost", "red"]),
      waiting,
      chart("Rewinds", history, perSecond, 1, ["Rewinds", "all", "blue"], ["Clamped", "cut short", "red"]));
  }
  return charts(
    chart("Inputs", history, perSecond, 1, ["Inputs", "made", "teal"], ["Corrections", "corrected", "red"]),
    waiting,
    chart("Correction", history, short, 0.01, ["Distance", "mean distance", "red"]),
    chart("Others are shown behind by", history, duration, 0.001, ["Delay", "estimate", "blue"]),
    chart("Rewinds", history, perSecond, 1, ["Rewinds", "all", "blue"]));
}

function noTraffic(data, isServer) {
  if (!isServer) return empty("Not counted on a client", "Only a server counts bytes by field.");
  return data.Read ? empty("No replicated fields", "") : empty("Waiting for a tick", "Bytes are counted inside World.Tick.");
}

export function replicationView(data) {
  const { IsServer, Stalled } = shownAnswer();
  const { Ticks, Objects, Nodes, Clients } = data.Stats;
  const share = row => data.Bytes ? row.Bytes / data.Bytes : null;
  const rate = row => Stalled ? null : row.Rate;
  const contents = `${plural(Objects, "object")} in ${plural(Nodes, "node")}`;
  return [
    charts(
      chart("Ticks", data.History, perSecond, 1, ["Ticks", "rate", "teal"]),
      chart("Time in Tick", data.History, duration, 1e-6, ["TickTime", "mean", "amber"]),
      chart("Replicated", data.History, byteRate, 1000, ["UpdateBytes", "updates", "blue"], ["ReliableBytes", "reliable", "teal"]),
      IsServer && chart("Held back", data.History, perSecond, 1, ["UpdatesLost", "lost", "red"], ["OverBudget", "over budget", "amber"])),
    data.Motion && motionCharts(data.MotionHistory, IsServer),
    listing(data, {
      title: "Bytes by type and field", hint: "Filter by type or field",
      note: Ticks > 0 && (IsServer ? `${contents}, ${plural(Clients, "client")}; counted ${countedSince()}` : contents),
      caveats: [roomsLeftOut("world")], none: noTraffic(data, IsServer),
      rowClass: row => !row.Field && "group", depth: row => row.Field ? 1 : 0, text: row => [`${row.Type}.${row.Field}`],
      columns: [
        { title: "Type and field", sort: "name", by: row => row.Field || row.Type,
          cell: row => row.Field ? [h("span", { class: "indent" }), h("span", { title: row.Type }, row.Field)] : row.Type },
        { title: "Rate", class: "number", sort: "rate", by: rate, cell: row => byteRate(rate(row)) },
        { title: "Counted", class: "number", sort: "bytes", by: row => row.Bytes, cell: row => bytes(row.Bytes) },
        { title: "Share", class: "number", cell: row => percent(share(row)) },
        { title: "", cell: row => h("svg", { class: `share ${row.Field ? "teal" : "blue"}`, "aria-hidden": true },
          h("rect", { width: percent(share(row) ?? 0), height: "100%" })) },
      ],
    }),
  ];
}

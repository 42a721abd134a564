import { chart, charts, spark } from "./charts.js";
import { empty, facts, h, tag } from "./dom.js";
import { bytes, count, duration, percent, perSecond } from "./format.js";
import { chosen } from "./state.js";
import { countedSince, listing, missingPanel, panel, pick, roomsLeftOut, selectedIf, split } from "./tables.js";

const directionColour = call => call.Direction === "in" ? "teal" : "blue";
export const directionTag = call => tag(call.Direction, directionColour(call));
const callRate = f => f.History?.at(-1).Calls;
const noCalls = () => empty("No calls yet", "Calls are counted while this page is open.");

function functionPanel(data) {
  const f = [data.Selected, ...data.Rows].find(f => f?.Key === chosen("function"));
  if (!f) return missingPanel("function", chosen("function"), noCalls());
  const ran = f.Calls - f.NotRun;
  return panel("function", [f.Name, " ", directionTag(f)], "",
    f.Signature && h("section", { class: "mono wrap" }, f.Signature),
    f.Errors > 0 && h("section", {}, h("h3", {}, "Last error"), h("p", { class: "red wrap" }, f.LastError)),
    chart("Calls", f.History, perSecond, 1, ["Calls", "all", "blue"], ["Errors", "failed", "red"]),
    chart("Latency", f.History, duration, 1e-6, ["Latency", "mean", "amber"]),
    facts([
      ["Median", duration(f.Median)], ["99th percentile", duration(f.P99)], ["Longest", duration(f.Longest)],
      ["Failed", percent(f.Calls ? Math.min(1, f.Errors / f.Calls) : null)],
      f.NotRun > 0 && ["Reached no handler", count(f.NotRun)],
      ran > 0 && ["Arguments", `${bytes(f.Bytes / ran)} a call`],
    ]));
}

export function callsView(data) {
  return [
    charts(
      chart("Calls", data.History, perSecond, 1, ["In", "incoming", "teal"], ["Out", "outgoing", "blue"]),
      chart("Errors", data.History, perSecond, 1, ["InErrors", "incoming", "red"], ["OutErrors", "outgoing", "amber"])),
    split(listing(data, {
      title: "Functions", note: `calls that have ended ${countedSince()}`, hint: "Filter by name",
      caveats: [roomsLeftOut("calls")], none: noCalls(),
      rowClass: f => selectedIf("function", f.Key), text: f => [f.Key],
      columns: [
        { title: "Function", sort: "name", by: f => f.Key, cell: f => pick("function", f.Key, f.Name) },
        { title: "Way", class: "narrow plain", sort: "direction", by: f => f.Direction, cell: directionTag },
        { title: "Rate", class: "number", sort: "rate", by: callRate, cell: f => perSecond(callRate(f)) },
        { title: "", class: "medium optional", cell: f => spark(f.History, point => point.Calls, directionColour(f)) },
        { title: "Calls", class: "number", sort: "calls", by: f => f.Calls, cell: f => count(f.Calls) },
        { title: "Errors", class: "number narrow", sort: "errors", by: f => f.Errors,
          cell: f => h("span", { class: f.Errors ? "red" : "soft" }, count(f.Errors)) },
        { title: "Median", class: "number", sort: "median", by: f => f.Median, cell: f => duration(f.Median) },
        { title: "99th", class: "number", sort: "p99", by: f => f.P99, cell: f => duration(f.P99) },
        { title: "Arguments", class: "number optional", sort: "bytes", by: f => f.Bytes, cell: f => bytes(f.Calls > f.NotRun ? f.Bytes : null) },
      ],
    }), chosen("function") && functionPanel(data)),
  ];
}

import { directionTag } from "./calls.js";
import { chart, charts } from "./charts.js";
import { empty, facts, h, remark, tag } from "./dom.js";
import { byteRate, bytes, count, duration, perSecond } from "./format.js";
import { chosen, freshTab, link } from "./state.js";
import { listing, missingPanel, panel, pick, roomsLeftOut, selectedIf, split } from "./tables.js";

const isBlocked = flow => flow?.Credit === 0;
const buffered = s => (s.Sent?.Buffered ?? 0) + (s.Received?.Buffered ?? 0);
const flowCell = flow => flow && (isBlocked(flow) ? tag("blocked", "amber") : byteRate(flow.ByteRate));
const streamClient = s => link({ ...freshTab("connections"), conn: s.Conn }, {}, `#${s.Conn} ${s.Client}`);

function flowSections(title, flow, whenBlocked) {
  return flow && [
    h("section", {}, h("h3", {}, title)),
    isBlocked(flow) && remark(whenBlocked, "amber"),
    facts([
      ["Items", `${count(flow.Items)} · ${perSecond(flow.ItemRate)}`],
      ["Bytes", `${bytes(flow.Bytes)} · ${byteRate(flow.ByteRate)}`],
      ["Buffered", bytes(flow.Buffered)],
      ["Credit", bytes(flow.Credit)],
    ]),
  ];
}

function streamPanel(data) {
  const s = [data.Selected, ...data.Rows].find(s => s?.Key === chosen("stream"));
  if (!s) return missingPanel("stream", "Stream", empty("It is not open", "Calls has the outcome of those that have ended."));
  return panel("stream", [s.Name, " ", directionTag(s)], "",
    facts([["Connection", streamClient(s)], ["Open for", duration(s.Age)]]),
    flowSections("Sent", s.Sent, "Blocked: the other end’s reader is behind."),
    flowSections("Received", s.Received, "Blocked: this end’s reader is behind."));
}

export function streamsView(data) {
  return [
    charts(
      chart("Streams", data.History, count, 1, ["Open", "open", "teal"], ["Blocked", "blocked by a reader", "amber"]),
      chart("Buffered", data.History, bytes, 1000, ["Buffered", "to be sent or read", "blue"])),
    split(listing(data, {
      title: "Streams", note: `${count(data.Open)} open`, hint: "Filter by function or client",
      caveats: ["Those that have ended are counted under Calls.", roomsLeftOut("streams")],
      none: empty("No open streams", "One that lasts under a second may never show here."),
      rowClass: s => selectedIf("stream", s.Key), text: s => [s.Name, `#${s.Conn}`, s.Client, [s.Sent, s.Received].some(isBlocked) ? "blocked" : ""],
      columns: [
        { title: "Function", sort: "name", by: s => s.Name, cell: s => pick("stream", s.Key, s.Name) },
        { title: "Way", class: "narrow plain", sort: "direction", by: s => s.Direction, cell: directionTag },
        { title: "Connection", class: "plain", sort: "conn", by: s => Number(s.Conn), cell: streamClient },
        { title: "Open for", class: "number", sort: "age", by: s => s.Age, cell: s => duration(s.Age) },
        { title: "Sent", class: "number", sort: "sent", by: s => s.Sent?.ByteRate, cell: s => flowCell(s.Sent) },
        { title: "Received", class: "number", sort: "received", by: s => s.Received?.ByteRate, cell: s => flowCell(s.Received) },
        { title: "Buffered", class: "number", sort: "buffered", by: buffered, cell: s => bytes(buffered(s)) },
      ],
    }), chosen("stream") && streamPanel(data)),
  ];
}

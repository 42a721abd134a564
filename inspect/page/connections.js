import { chart, charts, endedChart, spark } from "./charts.js";
import { empty, facts, h, mono, remark, soft, tag } from "./dom.js";
import { byteRate, bytes, clockTime, count, dash, duration, nanoseconds, percent, plural } from "./format.js";
import { chosen, freshTab, link, shownAnswer, tabLink } from "./state.js";
import { listing, missingPanel, panel, pick, recentlyClosed, selectedIf, split } from "./tables.js";

const lossColour = loss => loss >= 0.05 ? "red" : loss >= 0.01 && "amber";
const lossChart = (draw, history, label) => draw("Loss", history, percent, 0.01, ["Loss", label, "red"]);
const bandwidthChart = (draw, history) =>
  draw("Bandwidth", history, byteRate, 1000, ["Sent", "sent", "blue"], ["Received", "received", "teal"]);

const silence = c => `${Math.max(1, Math.round(c.Stats.Silence / 1e9))} s`;
const orWorst = (c, figure) => c.Stats.Silent ? Infinity : figure;
const connectionText = c => [c.ID ? `#${c.ID}` : "", c.Addr, c.Identity, c.Carrier];

// A dialler that was refused has no ID, and one that was refused a room is still connected.
const hasEnded = c => Boolean(c.ID) && c.RefusedBy !== "room";

const addressColumn = { title: "Address", class: "id plain", cell: c => mono(c.Addr) };
const identityColumn = { title: "Identity", class: "plain", cell: c => c.Identity };

function openConnections(data) {
  const carriers = Object.entries(data.Carriers);
  const open = carriers.reduce((sum, [, n]) => sum + n, 0);
  return listing(data, {
    title: "Connections", hint: "Filter by ID, address, identity…",
    note: `${count(open)} open${open ? `: ${carriers.map(([name, n]) => `${count(n)} ${name}`).join(", ")}` : ""}`,
    caveats: [
      chosen("room") && "Packets, bytes and the path are those of the whole connection that the client dialled.",
      data.Carriers.websocket && "Loss over WebSocket is unknown, as TCP hides it.",
    ],
    none: empty("No connections", "They appear here within a second of being made."),
    rowClass: c => selectedIf("conn", c.ID), text: c => [...connectionText(c), c.Stats.Silent ? "silent" : ""],
    columns: [
      { title: "ID", class: "narrow", sort: "id", by: c => Number(c.ID), cell: c => pick("conn", c.ID, `#${c.ID}`) },
      { ...addressColumn, sort: "address", by: c => c.Addr },
      { ...identityColumn, sort: "identity", by: c => c.Identity },
      { title: "Carrier", class: "short optional plain", sort: "carrier", by: c => c.Carrier, cell: c => tag(c.Carrier) },
      { title: "Round trip", class: "number", sort: "rtt", by: c => orWorst(c, c.Now.RTT),
        cell: c => c.Stats.Silent ? tag(`silent ${silence(c)}`, "red") : duration(c.Now.RTT) },
      { title: "", class: "medium optional", cell: c => spark(c.History, point => point.RTT, "blue") },
      { title: "Loss", class: "number narrow", sort: "loss", by: c => orWorst(c, c.Now.Loss),
        cell: c => h("span", { class: lossColour(c.Now.Loss) }, percent(c.Now.Loss)) },
      { title: "Sent", class: "number", sort: "sent", by: c => c.Now.Sent, cell: c => byteRate(c.Now.Sent) },
      { title: "Received", class: "number", sort: "received", by: c => c.Now.Received, cell: c => byteRate(c.Now.Received) },
      { title: "Queued", class: "number optional", sort: "queued", by: c => c.Stats.SendQueue, cell: c => bytes(c.Stats.SendQueue) },
    ],
  });
}

function closedConnections(data) {
  const id = c => hasEnded(c) ? pick("conn", c.ID, `#${c.ID}`) : soft(c.ID ? `#${c.ID}` : dash);
  const refusal = c => c.Refusal && [tag(c.Refusal + (c.Times > 1 ? ` ×${count(c.Times)}` : ""), "red"), " "];
  return recentlyClosed(data, {
    rowClass: c => hasEnded(c) && selectedIf("conn", c.ID), text: c => [...connectionText(c), c.Cause, c.Refusal],
    columns: [
      { title: "ID", class: "narrow", cell: id }, addressColumn, identityColumn,
      { title: "At", class: "number narrow", cell: c => clockTime(c.At) },
      { title: "Lasted", class: "number narrow", cell: c => duration(c.Lasted) },
      { title: "Cause", class: "large wrap plain", cell: c => [refusal(c), c.Cause] },
    ],
  });
}

function connectionPanel(data) {
  const candidates = [data.Selected, ...data.Rows, ...data.Closed.Rows.filter(hasEnded)];
  const c = candidates.find(c => c?.ID === chosen("conn"));
  if (!c) return missingPanel("conn", `#${chosen("conn")}`, empty("No such connection", "It may have closed a while ago."));
  const s = c.Stats;
  const draw = c.Cause ? endedChart : chart;
  return panel("conn", `#${c.ID} ${c.Identity || c.Addr}`, "",
    Boolean(c.Cause) && remark(`Closed at ${clockTime(c.At)}: ${c.Cause}`, "red"),
    !c.Cause && s.Silent && remark(`Not heard for ${silence(c)}, so its round trip and loss are unknown.`, "red"),
    !c.Cause && shownAnswer().IsServer && h("section", {}, tabLink("nodes", {}, "Explain the nodes for this client →")),
    draw("Round trip", c.History, duration, 0.001, ["RTT", "smoothed", "blue"]),
    lossChart(draw, c.History, "of recent packets"),
    bandwidthChart(draw, c.History),
    facts([
      [c.Dialled ? "Dialled" : "Accepted from", c.Addr],
      ["Carrier", c.Carrier],
      c.Via && ["Travels in", chosen("room") ? link({ ...freshTab("connections"), room: "", conn: c.Via }, {}, `#${c.Via}`) : `#${c.Via}`],
      ["Last heard", `${nanoseconds(s.Silence)} ${c.Cause ? "before" : "ago"}`],
      ["Jitter", s.HasRTT ? nanoseconds(s.Jitter) : dash],
      ["Allowed rate", s.HasRTT ? byteRate(s.SendRate) : dash],
      ["Sent", `${bytes(s.BytesSent)} in ${plural(s.PacketsSent, "packet")}`],
      ["Received", `${bytes(s.BytesReceived)} in ${plural(s.PacketsReceived, "packet")}`],
      ["Lost", s.HasLoss ? plural(s.PacketsLost, "packet") : s.PacketsLost ? `at least ${count(s.PacketsLost)}` : dash],
      ["Resends, repeats", `${count(s.Resends)} · ${count(s.Repeats)}`],
      ["Expired, shed", `${count(s.Expired)} · ${count(s.Shed)}`],
      ["Send queue", bytes(s.SendQueue)],
      ["In flight", bytes(s.InFlight)],
      ["Receive queue", bytes(s.ReceiveQueue)],
    ]));
}

export function connectionsView(data) {
  return [
    charts(
      chart("Connections", data.History, count, 1, ["Open", "open", "teal"], ["Silent", "silent", "red"]),
      chart("Round trip", data.History, duration, 0.001, ["RTT", "median", "blue"], ["SlowRTT", "95th", "amber"]),
      lossChart(chart, data.History, data.History?.at(-1).Silent ? "mean, without the silent" : "mean"),
      bandwidthChart(chart, data.History)),
    split([openConnections(data), closedConnections(data.Closed)], chosen("conn") && connectionPanel(data)),
  ];
}

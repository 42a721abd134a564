// The four views. Each turns the server's answer into elements.

const noWorld = () => h("div", { class: "card" },
  empty("No replicated world", "Pass a *replica.World to inspect.Handler to see its traffic and its nodes."));

const lossColour = loss => loss >= 0.05 ? "red" : loss >= 0.01 && "amber";
const lossChart = (history, label) => chart("Loss", history, percent, 0.01, ["Loss", label, "red"]);
const bandwidthChart = history =>
  chart("Bandwidth", history, byteRate, 1000, ["Sent", "sent", "blue"], ["Received", "received", "teal"]);

function connectionsView(data) {
  const selected = c => c.ID === state.get("conn") && "selected";
  const id = { title: "ID", class: "narrow", cell: c => pick("conn", c.ID, `#${c.ID}`) };
  const address = { title: "Address", class: "id", cell: c => h("span", { class: "mono", title: c.Addr }, c.Addr) };
  const identity = { title: "Identity", cell: c => c.Identity || h("span", { class: "soft" }, "–") };
  return [
    charts(
      chart("Round trip", data.History, duration, 0.001, ["RTT", "median", "blue"], ["SlowRTT", "95th", "amber"]),
      lossChart(data.History, "mean"),
      bandwidthChart(data.History)),
    split([
      listing(data, {
        title: "Connections", note: `${count(data.Open)} open`, hint: "Filter by address or identity",
        none: empty("No connections", "They appear here as soon as they are made."),
        rowClass: selected,
        columns: [
          { ...id, sort: "id" }, { ...address, sort: "address" }, { ...identity, sort: "identity" },
          { title: "Round trip", sort: "rtt", class: "number", cell: c => nanoseconds(c.Stats.RTT) },
          { title: "", class: "medium optional", cell: c => spark(c.History, "RTT", "blue") },
          { title: "Loss", sort: "loss", class: "number narrow", cell: c => h("span", { class: lossColour(c.Stats.Loss) }, percent(c.Stats.Loss)) },
          { title: "Sent", sort: "sent", class: "number", cell: c => latest(c.History, "Sent", byteRate) },
          { title: "", class: "medium optional", cell: c => spark(c.History, "Sent", "blue") },
          { title: "Received", sort: "received", class: "number", cell: c => latest(c.History, "Received", byteRate) },
          { title: "Queued", sort: "queued", class: "number optional", cell: c => bytes(c.Stats.SendQueue) },
        ],
      }),
      data.Closed && h("div", { class: "card" },
        h("div", { class: "bar" }, h("h2", {}, "Recently closed")),
        table([id, address, { ...identity, class: "medium" }, { title: "Cause", cell: c => c.Cause }], data.Closed, selected)),
    ], state.has("conn") && connectionPanel(data.Selected, data.HasWorld)),
  ];
}

function connectionPanel(c, hasWorld) {
  if (!c) return panel("conn", `#${state.get("conn")}`, "", empty("No such connection", "It may have closed a while ago."));
  const s = c.Stats;
  return panel("conn", `#${c.ID} ${c.Identity || c.Addr}`, "",
    c.Cause ? h("section", { class: "red wrap" }, `Closed: ${c.Cause}`)
      : hasWorld && h("section", {}, tabLink("nodes", {}, "Explain the nodes for this client →")),
    chart("Round trip", c.History, duration, 0.001, ["RTT", "smoothed", "blue"]),
    lossChart(c.History, "of recent packets"),
    bandwidthChart(c.History),
    facts([
      [c.Dialled ? "Dialled" : "Accepted from", c.Addr],
      ["Carrier", c.Carrier],
      ["Jitter", nanoseconds(s.Jitter)],
      ["Allowed rate", byteRate(s.SendRate)],
      ["Sent", `${bytes(s.BytesSent)} in ${plural(s.PacketsSent, "packet")}`],
      ["Received", `${bytes(s.BytesReceived)} in ${plural(s.PacketsReceived, "packet")}`],
      ["Lost", plural(s.PacketsLost, "packet")],
      ["Resends, repeats", `${count(s.Resends)} · ${count(s.Repeats)}`],
      ["Expired, shed", `${count(s.Expired)} · ${count(s.Shed)}`],
      ["Send queue", bytes(s.SendQueue)],
      ["In flight", bytes(s.InFlight)],
      ["Receive queue", bytes(s.ReceiveQueue)],
    ]));
}

const directionTag = f => f.Direction === "in" ? tag("in", "teal") : tag("out", "blue");

function callsView(data) {
  return [
    charts(
      chart("Calls", data.History, perSecond, 1, ["In", "incoming", "teal"], ["Out", "outgoing", "blue"]),
      chart("Errors", data.History, perSecond, 1, ["InErrors", "incoming", "red"], ["OutErrors", "outgoing", "amber"])),
    split(listing(data, {
      title: "Functions", note: "counted while this page is open", hint: "Filter by name",
      none: empty("No calls yet", "Calls are counted while this page is open."),
      rowClass: f => f.Key === state.get("function") && "selected",
      columns: [
        { title: "Function", sort: "name", cell: f => pick("function", f.Key, f.Name) },
        { title: "Way", sort: "direction", class: "narrow", cell: directionTag },
        { title: "Rate", sort: "rate", class: "number", cell: f => latest(f.History, "Calls", perSecond) },
        { title: "", class: "medium optional", cell: f => spark(f.History, "Calls", f.Direction === "in" ? "teal" : "blue") },
        { title: "Calls", sort: "calls", class: "number", cell: f => count(f.Calls) },
        { title: "Errors", sort: "errors", class: "number narrow", cell: f => h("span", { class: f.Errors ? "red" : "soft" }, count(f.Errors)) },
        { title: "Median", sort: "median", class: "number", cell: f => duration(f.Median) },
        { title: "99th", sort: "p99", class: "number", cell: f => duration(f.P99) },
        { title: "Arguments", sort: "bytes", class: "number optional", cell: f => bytes(f.Bytes) },
      ],
    }), state.has("function") && functionPanel(data.Selected, data.Signature)),
  ];
}

function functionPanel(f, signature) {
  if (!f) return panel("function", state.get("function"), "", empty("No calls yet", "Calls are counted while this page is open."));
  return panel("function", [f.Name, " ", directionTag(f)], "",
    signature !== "" && h("section", { class: "mono wrap" }, signature),
    f.Errors > 0 && h("section", {}, h("h3", {}, "Last error"), h("p", { class: "red wrap" }, f.LastError)),
    chart("Calls", f.History, perSecond, 1, ["Calls", "all", "blue"], ["Errors", "failed", "red"]),
    chart("Latency", f.History, duration, 1e-6, ["Latency", "mean", "amber"]),
    facts([
      ["Median", duration(f.Median)], ["99th percentile", duration(f.P99)], ["Longest", duration(f.Longest)],
      ["Failed", percent(f.Errors / f.Calls)], ["Arguments", `${bytes(f.Bytes / f.Calls)} a call`],
    ]));
}

function replicationView(data) {
  if (!data.HasWorld) return [noWorld()];
  const share = row => data.Bytes ? row.Bytes / data.Bytes : 0;
  return [
    charts(
      chart("Ticks", data.History, perSecond, 1, ["Ticks", "rate", "teal"]),
      chart("Time in Tick", data.History, duration, 1e-6, ["TickTime", "mean", "amber"]),
      chart("Replicated", data.History, byteRate, 1000, ["UpdateBytes", "updates", "blue"], ["ReliableBytes", "reliable", "teal"]),
      chart("Held back", data.History, perSecond, 1, ["UpdatesLost", "lost", "red"], ["OverBudget", "over budget", "amber"])),
    listing(data, {
      title: "Bytes by type and field", hint: "Filter by type or field",
      note: `${plural(data.Stats.Objects, "object")} in ${plural(data.Stats.Nodes, "node")}, ${plural(data.Stats.Clients, "client")}`,
      none: empty("Nothing counted", "Only a server that is ticking counts bytes by field."),
      rowClass: row => !row.Field && "group",
      columns: [
        { title: "Type and field", sort: "name", cell: row => row.Field ? [h("span", { class: "indent" }), h("span", { title: row.Type }, row.Field)] : row.Type },
        { title: "Rate", sort: "rate", class: "number", cell: row => byteRate(row.Rate) },
        { title: "Counted", sort: "bytes", class: "number", cell: row => bytes(row.Bytes) },
        { title: "Share", class: "number", cell: row => percent(share(row)) },
        { title: "", cell: row => h("svg", { class: `share ${row.Field ? "teal" : "blue"}`, "aria-hidden": true }, h("rect", { width: percent(share(row)), height: "100%" })) },
      ],
    }),
  ];
}

const maxIndent = 10;
const maxCollapsed = 100;

function treeCell(n) {
  const others = (state.get("collapsed") ?? "").split(" ").filter(id => id && id !== n.ID);
  const collapsed = (n.Collapsed ? others : [...others, n.ID]).slice(-maxCollapsed).join(" ");
  return [
    Array.from({ length: Math.min(n.Depth, maxIndent) }, () => h("span", { class: "indent" })),
    n.Children
      ? link({ collapsed }, { class: "twist", "aria-label": "Children", "aria-expanded": String(!n.Collapsed), "data-key": `twist ${n.ID}` }, n.Collapsed ? "▸" : "▾")
      : h("span", { class: "twist" }),
    pick("node", n.ID, n.Type),
    n.Collapsed && tag(`+${count(n.Children)}`), n.Items > 0 && tag(plural(n.Items, "item")), n.Dormant && tag("dormant", "amber"),
  ];
}

function owner(n, clients) {
  if (!n.Owner) return h("span", { class: "soft" }, "–");
  if (!n.OwnerConn) return `client ${n.Owner}`;
  const name = clients?.find(c => c.ID === n.OwnerConn)?.Name ?? "";
  return link({ ...freshTab("connections"), conn: n.OwnerConn }, { title: `client ${n.Owner}` }, `#${n.OwnerConn} ${name}`);
}

function nodesView(data) {
  if (!data.HasWorld) return [noWorld()];
  const note = data.Reading ? `${count(data.Listed)} of ${count(data.Nodes)} read so far`
    : data.Capped ? `the oldest ${count(data.Listed)} of ${count(data.Nodes)}` : `${count(data.Nodes)} in the world`;
  const age = data.Age >= 2 && !data.Reading ? `, listed ${Math.round(data.Age)} s ago` : "";
  return [split(listing(data, {
    title: "Nodes", note: note + age, hint: "Filter by type, ID or value",
    none: data.Reading ? empty("Waiting for a tick", "Nodes are read inside World.Tick.") : empty("No nodes", "They appear here as soon as they are spawned."),
    rowClass: n => n.ID === data.Selected?.ID ? "selected" : n.Context && "context",
    columns: [
      { title: "Type", sort: "type", class: "tree", cell: treeCell },
      { title: "ID, by age", sort: "age", class: "id optional", cell: n => h("span", { class: "mono soft" }, n.ID) },
      { title: "Owner", sort: "owner", class: "medium", cell: n => owner(n, data.Clients) },
      { title: "Values", cell: n => h("span", { class: "mono", title: n.Summary }, n.Summary) },
    ],
  }), state.has("node") && nodePanel(data))];
}

// What each of replica's reasons looks like, and means.
const reasons = {
  "not replicated": ["soft", "Only a server can explain a field."],
  "not joined": ["red", "The connection has ended, or no client world has joined through it."],
  "not relevant": ["soft", "The node, or one above it, is not relevant to the client."],
  "condition": ["soft", "The field’s tag keeps the value from the client."],
  "unsendable": ["red", "The value cannot be encoded. Tick’s error says why."],
  "dormant": ["amber", "The value has changed while the node is dormant."],
  "pending": ["amber", "The value waits for the next Tick, or for the node’s interval."],
  "over budget": ["red", "The last Tick had no room for it."],
  "in flight": ["blue", "It has been sent, and is not yet acknowledged."],
  "delivered": ["teal", "The client has it."],
};

function fieldRow(field) {
  const [colour, meaning] = reasons[field.Reason] ?? ["soft"];
  return h("div", { class: "field" },
    h("span", { class: "soft wrap" }, field.Name),
    h("span", { class: "mono wrap" }, field.Value, field.Refs?.map(ref => link({ node: ref.ID }, { title: `#${ref.ID}` }, `→ ${ref.Type}`))),
    field.Reason && h("span", { class: `tag ${colour}`, title: meaning }, field.Explanation));
}

function clientChooser(clients, ownerConn) {
  const chosen = state.get("conn");
  const option = (value, text) => h("option", { value, selected: value === (chosen ?? "") }, text);
  return h("section", {}, h("label", {}, "Explain for", h("select", { id: "client" },
    option("", "nobody"),
    chosen && !clients.some(c => c.ID === chosen) && option(chosen, `#${chosen} (closed)`),
    clients.map(c => option(c.ID, `#${c.ID} ${c.Name}${c.ID === ownerConn ? " (owner)" : ""}`)))));
}

function nodePanel({ Selected: n, Clients, Reading }) {
  if (!n) return panel("node", `#${state.get("node")}`, "wide", Reading ? empty("Not read yet", "") : empty("No such node", "It may have been despawned."));
  return panel("node", [n.Type, " ", tag(n.Kind), n.Dormant && tag("dormant", "amber")], "wide",
    facts([
      ["ID", h("span", { class: "mono" }, n.ID)],
      ["Parent", n.Parent ? link({ node: n.Parent }, { class: "mono" }, n.Parent) : h("span", { class: "soft" }, "–")],
      ["Owner", owner(n, Clients)],
    ]),
    clientChooser(Clients ?? [], n.OwnerConn),
    n.Objects?.map((object, i) => h("section", {},
      h("h3", {}, object.Type, i > 0 && h("span", { class: "mono soft" }, ` item ${object.ID}`)),
      object.Fields?.map(fieldRow) ?? h("p", { class: "soft" }, "No replicated fields.")))
      ?? h("section", {}, h("h3", {}, n.Despawned ? "Despawned. Last seen as" : "Last seen as"), h("p", { class: "mono wrap" }, n.Summary)),
    n.Truncated && h("section", { class: "soft" }, "The node has more fields than are shown."));
}

const views = {
  connections: { title: "Connections", draw: connectionsView, sort: "id" },
  calls: { title: "Calls", draw: callsView, sort: "name" },
  replication: { title: "Replication", draw: replicationView, sort: "-bytes" },
  nodes: { title: "Nodes", draw: nodesView, sort: "age" },
};

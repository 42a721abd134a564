import { empty, facts, h, mono, remark, soft, tag } from "./dom.js";
import { count, dash, plural } from "./format.js";
import { asked, chosen, freshTab, isAnswered, link, page, shownAnswer } from "./state.js";
import { listing, missingPanel, panel, pick, roomsLeftOut, split } from "./tables.js";

const maxIndent = 10;
const maxCollapsed = 100;

const collapsedIDs = () => chosen("collapsed").split(" ").filter(Boolean);

// A filter shows every match, so nothing is collapsed while there is one.
const isCollapsed = n => n.Collapsed || (page.paused && !chosen("filter") && n.Children > 0 && collapsedIDs().includes(n.ID));

function twister(n) {
  if (!n.Children) return h("span", { class: "twist" });
  const arrow = isCollapsed(n) ? "▸" : "▾";
  if (chosen("filter") || (page.paused && n.Collapsed)) return h("span", { class: "twist" }, arrow);
  const others = collapsedIDs().filter(id => id !== n.ID);
  const collapsed = (isCollapsed(n) ? others : [...others, n.ID]).slice(-maxCollapsed).join(" ");
  return link({ collapsed }, { class: "twist", "aria-label": "Children", "aria-expanded": String(!isCollapsed(n)), "data-key": `twist ${n.ID}` }, arrow);
}

const treeCell = n => [
  Array.from({ length: Math.min(n.Depth, maxIndent) }, () => h("span", { class: "indent" })),
  twister(n), pick("node", n.ID, n.Type),
  isCollapsed(n) && tag(`+${count(n.Children)}`), n.Items > 0 && tag(plural(n.Items, "item")), n.Dormant && tag("dormant", "amber"),
];

function owner(n) {
  if (!n.OwnerConn) return n.OwnerName ?? soft(dash);
  return link({ ...freshTab("connections"), conn: n.OwnerConn }, { title: `client ${n.Owner}` }, `#${n.OwnerConn} ${n.OwnerName}`);
}

// What each of replica's reasons looks like, and means.
const reasons = {
  "not joined": ["red", "No client world has joined through this connection."],
  "not known": ["soft", "It is optional, and the client’s build lacks it."],
  "not relevant": ["soft", "The node, or one above it, is not relevant to the client."],
  unsendable: ["red", "The value cannot be encoded. Tick’s error says why."],
  dormant: ["amber", "It has changed while the node is dormant."],
  pending: ["amber", "It waits for the next Tick, or for the node’s interval."],
  "over budget": ["red", "The last Tick had no room for it."],
  "in flight": ["blue", "Sent, and not yet acknowledged."],
  delivered: ["teal", "The client has it."],
};

// What each option of a tag means, when it keeps a value from a client. Any other is if=Method.
const conditions = {
  owner: "Sent only to the node’s owner.",
  skipowner: "Not sent to the node’s owner.",
  simulated: "Not sent to the client that steers the node.",
  autonomous: "Sent only to the client that steers the node.",
  initial: "Sent only with the spawn, and it has changed since.",
  initialorowner: "It has changed since the spawn, and only the owner is sent changes.",
};

function reasonOf({ Reason, Explanation, Unmet }) {
  const [colour, meaning] = reasons[Reason] ?? ["soft"];
  const parts = Unmet?.map(option => [tag(option, "amber"), " ", conditions[option] ?? "That method returns false for this client.", " "]);
  return h("span", { class: "reason" }, parts ?? [tag(Explanation, colour), " ", meaning]);
}

function fieldRow(field) {
  return h("div", { class: "field" },
    h("span", { class: "soft wrap" }, field.Name),
    h("span", { class: "mono wrap value" }, field.Value, field.Refs?.map(ref => link({ node: ref.ID }, { title: `#${ref.ID}` }, `→ ${ref.Type}`))),
    field.Reason && (page.paused || isAnswered("conn")) && reasonOf(field));
}

function clientChooser(clients, ownerConn) {
  const conn = page.paused ? asked("conn") : chosen("conn");
  const option = (value, text) => h("option", { value, selected: value === conn }, text);
  return h("section", {}, h("label", {}, "Explain for", h("select", { id: "client", disabled: page.paused },
    option("", "nobody"),
    conn !== "" && !clients.some(c => c.ID === conn) && option(conn, `#${conn} (not connected)`),
    clients.map(c => option(c.ID, `#${c.ID} ${c.Name}${c.ID === ownerConn ? " (owner)" : ""}`)))));
}

// selectedNode returns the chosen node's details or, until they come, its row. An item's ID chooses its node.
const selectedNode = data => isAnswered("node") ? data.Selected : data.Rows.find(n => n.ID === chosen("node"));

function summarySection(n) {
  const title = n.Despawned ? "Despawned. Last seen as" : "Last seen as";
  return [
    h("section", {}, h("h3", {}, title), h("p", { class: "mono wrap" }, n.Summary)),
    page.paused && !n.Despawned && remark("Resume to read all of its fields."),
  ];
}

function nodePanel(data) {
  const n = selectedNode(data);
  if (!n) {
    const gone = data.Capped ? empty("Not listed", "It has been despawned, or is not among the oldest.") : empty("No such node", "It may have been despawned.");
    return missingPanel("node", `#${chosen("node")}`, data.Reading ? empty("Not read yet", "") : gone);
  }
  return panel("node", [n.Type, " ", tag(n.Kind), n.Dormant && tag("dormant", "amber")], "wide",
    facts([
      ["ID", mono(n.ID)],
      n.Parent && ["Parent", link({ node: n.Parent }, { class: "mono" }, n.Parent)],
      ["Owner", owner(n)],
    ]),
    shownAnswer().IsServer
      ? clientChooser(data.Clients ?? [], n.OwnerConn)
      : remark("This is a client’s copy. Only the server’s inspector can say why a value is missing."),
    n.Objects?.map((object, i) => h("section", {},
      h("h3", {}, object.Type, i > 0 && h("span", { class: "mono soft" }, ` item ${object.ID}`)),
      object.Fields?.map(fieldRow) ?? h("p", { class: "soft" }, "No replicated fields."))) ?? summarySection(n),
    n.Truncated && remark("The node has more fields than are shown."));
}

function nodeCount({ Reading, Capped, Listed, Nodes, Age }) {
  if (Reading) return Listed > 0 && `${count(Listed)} of ${count(Nodes)} read so far`;
  const age = Age >= 2 ? `, listed ${Math.round(Age)} s ago` : "";
  return (Capped ? `the oldest ${count(Listed)} of ${count(Nodes)}` : `${count(Nodes)} in the world`) + age;
}

export function nodesView(data) {
  const selected = selectedNode(data)?.ID;
  return [split(listing(data, {
    title: "Nodes", note: nodeCount(data), hint: "Filter by type, field, value, owner…",
    caveats: [
      roomsLeftOut("world"),
      chosen("filter") && data.PartlySearched > 0 && `Not all values of ${plural(data.PartlySearched, "large node")} are searched.`,
      page.paused && !isAnswered("filter") && "While paused, the filter searches only what the rows show.",
    ],
    none: data.Reading ? empty("Waiting for a tick", "Nodes are read inside World.Tick.") : empty("No nodes", "They appear here as soon as they are spawned."),
    rowClass: n => n.ID === selected ? "selected" : n.Context && "context",
    depth: n => n.Depth, isCollapsed, text: n => [n.Type, n.Summary, n.Found, `#${n.ID}`, n.OwnerName, n.OwnerConn && `#${n.OwnerConn}`],
    columns: [
      { title: "Type", class: "tree", sort: "type", by: n => n.Type, cell: treeCell },
      { title: "ID, by age", class: "id optional plain", sort: "age", by: n => n.Order, cell: n => soft(mono(n.ID)) },
      { title: "Owner", class: "medium", sort: "owner", by: n => Number(n.Owner ?? 0), cell: owner },
      { title: "Values", class: "plain", cell: n => [n.Found && [tag(n.Found, "blue"), " "], mono(n.Summary)] },
    ],
  }), chosen("node") && nodePanel(data))];
}

/** @import { Connection, JoinQuery, Room } from "farcall" */
/** @import { Listing, Lobby, LobbyRoom } from "./types/lobby.js" */
import { find, make, notify, setText, showScreen } from "./dom.js";

const seats = 8;

const nameField = find("name", HTMLInputElement);
nameField.value = sessionStorage.getItem("name") ?? `guest${Math.floor(Math.random() * 100)}`;

/** @type {(choice: JoinQuery | "new") => void} */
let onChoice = () => {};

export function playerName() {
  sessionStorage.setItem("name", nameField.value);
  return nameField.value;
}

/**
 * Joins the lobby's room, and keeps the page in step with it for as long as the connection lasts.
 * @param {Connection} conn
 */
export async function enterLobby(conn) {
  /** @type {Room<LobbyRoom>} */
  const room = await conn.join({ kind: "lobby" });
  const world = await room.world();
  world.onSpawn("Lobby", (lobby) => {
    showNews(lobby);
    showMatches(lobby);
    showChat(lobby);
  });
  world.onChange("Lobby", "Online", showNews);
  world.onChange("Lobby", "News", showNews);
  world.onChange("Lobby", "Matches", showMatches);
  world.onChange("Lobby", "Chat", showChat);

  const remark = find("remark", HTMLInputElement);
  find("say", HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    if (!nameField.reportValidity()) return;
    room.invoke("Say", playerName(), remark.value).then(() => {
      remark.value = "";
    }, notify);
  };
}

/**
 * Shows the lobby until the player picks a match. It rejects if the connection ends first.
 * @param {Connection} conn
 * @returns {Promise<JoinQuery | "new">}
 */
export function choose(conn) {
  showScreen("lobby");
  return new Promise((resolve, reject) => {
    onChoice = resolve;
    conn.closed.then(reject);
  });
}

/** @param {JoinQuery | "new"} choice */
function pick(choice) {
  notify("");
  if (nameField.reportValidity()) onChoice(choice);
}

find("create", HTMLButtonElement).onclick = () => pick("new");
find("play", HTMLFormElement).onsubmit = (event) => {
  event.preventDefault();
  pick({ kind: "match", create: true });
};

/** @param {Lobby} lobby */
function showNews({ Online, News }) {
  setText("online", `${Online} online.`);
  setText("lobby-news", News);
}

/** @param {Lobby} lobby */
function showMatches({ Matches }) {
  find("matches", HTMLElement).replaceChildren(...Matches.map(matchRow));
}

/** @param {Listing} match */
function matchRow(match) {
  const join = make("button", "Join");
  join.disabled = match.Players >= seats;
  join.onclick = () => pick({ id: match.ID });
  return make("li", make("b", match.Map), `${match.Players} of ${seats}`, join);
}

/** @param {Lobby} lobby */
function showChat({ Chat }) {
  find("chat", HTMLElement).replaceChildren(...Chat.map(({ Name, Text }) => make("li", make("b", Name), Text)));
}

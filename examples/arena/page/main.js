// The arena in a browser. Read the files in this order:
//
//   main.js      connects, and goes from the lobby to matches and back.
//   lobby.js     shows a replicated object as HTML.
//   match.js     joins a match, steers our player and draws each frame.
//   move.js      is the server's move.go again, with which the page predicts.
//   overlay.js   shows what the network does, and has the three switches.
//
// The rest is input and drawing. types/ has what "farcall types" writes, and tsc checks these files against it.

/** @import { Connection, JoinQuery } from "farcall" */
import { nextRoom, stayConnected } from "farcall";
import { notify, setText } from "./dom.js";
import { choose, enterLobby, playerName } from "./lobby.js";
import { joinMatch, playMatch } from "./match.js";
import { showLink } from "./overlay.js";

await stayConnected(fetchAddresses, visit, {
  storage: sessionStorage, // keeps the secrets with which a reloaded page gets its player back
  onRetry: (cause) => notify(`Trying again: ${cause.message}`),
}).catch(notify);

/** WebRTC is the better under loss, and WebSocket gets through where UDP does not. */
async function fetchAddresses() {
  /** @type {{ webrtc: string, udp: string, link: string }} */
  const server = await (await fetch("/server.json")).json();
  setText("terminal", `go run ./examples/arena play '${server.udp}'`);
  showLink(server.link);

  // Firefox sends no WebRTC to loopback, and trying would hold the page up for seconds.
  const noWebRTC = navigator.userAgent.includes("Firefox") && server.webrtc.startsWith("webrtc://127.");
  const only = new URLSearchParams(location.search).get("carrier") ?? (noWebRTC ? "websocket" : "");
  if (only === "webrtc") return [server.webrtc];
  if (only === "websocket") return ["/farcall/"];
  return [server.webrtc, "/farcall/"];
}

/**
 * Runs for as long as one connection lasts.
 * @param {Connection} conn
 */
async function visit(conn) {
  await enterLobby(conn);
  notify("");
  const interrupted = sessionStorage.getItem("match");
  /** @type {JoinQuery | "new" | undefined} */
  let next = interrupted ? { id: interrupted } : undefined;
  for (;;) {
    next ??= await choose(conn);
    try {
      const room = await joinMatch(conn, next);
      sessionStorage.setItem("match", room.info.id);
      next = nextRoom(await playMatch(room, playerName())); // after a win, the server sends us on to the next map
    } catch (error) {
      notify(error);
      next = undefined;
    }
    if (conn.closeCause) return; // the next connection takes our seat back
    sessionStorage.removeItem("match");
  }
}

/** @import { Connection, JoinQuery, Room, World } from "farcall" */
/** @import { MatchRoom } from "./types/match.js" */
import { CloseCode, Motion } from "farcall";
import { Controls } from "./controls.js";
import { find, notify, showScreen } from "./dom.js";
import { Hud } from "./hud.js";
import { move } from "./move.js";
import { runOverlay } from "./overlay.js";
import { Scene } from "./scene.js";
import { zero } from "./vec.js";

/**
 * @typedef {object} Match
 * @property {Room<MatchRoom>} room
 * @property {World<MatchRoom>} world
 * @property {Motion<MatchRoom>} motion
 * @property {string[]} walls The map's rows, with "#" for a wall.
 */

/**
 * @param {Connection} conn
 * @param {JoinQuery | "new"} choice
 * @returns {Promise<Room<MatchRoom>>}
 */
export function joinMatch(conn, choice) {
  return choice === "new" ? conn.createRoom({ kind: "match" }) : conn.join(choice);
}

/**
 * Plays until we leave the room, or the server sends us on, and returns that cause. It throws any other.
 * @param {Room<MatchRoom>} room
 * @param {string} name
 */
export async function playMatch(room, name) {
  const playing = new AbortController();
  try {
    const [world, walls] = await Promise.all([room.world(), room.invoke("Walls")]);
    if (!world.mine("Player")) await room.invoke("Enter", name); // after a reload, our player is still there
    start({ room, world, walls: walls ?? [], motion: new Motion(world) }, playing.signal);
    const cause = await room.closed;
    if (cause.code !== CloseCode.Closed && cause.code !== CloseCode.Moved) throw cause;
    return cause;
  } finally {
    playing.abort();
    room.close();
  }
}

/**
 * Runs the game's two loops, and its listeners, until the signal aborts.
 * @param {Match} match
 * @param {AbortSignal} signal
 */
function start(match, signal) {
  const { room, world, motion } = match;
  const canvas = find("canvas", HTMLCanvasElement);
  const controls = new Controls(canvas, signal);
  const scene = new Scene(match, canvas);
  const hud = new Hud(match);
  runOverlay(match, signal);
  find("leave", HTMLButtonElement).addEventListener("click", () => room.close(), { signal });
  showScreen("match");
  notify("");

  // Inputs go at the server's rate.
  motion.predict("Player", (player, input) => move(match, player, input));
  const stopSteps = motion.onStep(() => {
    const me = world.mine("Player");
    const input = controls.take();
    if (me) motion.steer(me, me.HP > 0 ? input : { Run: zero, Fire: zero });
  });
  signal.addEventListener("abort", stopSteps);

  // Frames go at the screen's.
  requestAnimationFrame(function frame(now) {
    if (signal.aborted) return;
    scene.draw(now, controls);
    hud.update();
    requestAnimationFrame(frame);
  });
}

/** @import { Match } from "./match.js" */
import { find, setText } from "./dom.js";

/** Each is a property of Motion, and the ID of its checkbox. The keys 1, 2 and 3 flip them. */
const switches = /** @type {const} */ (["prediction", "interpolation", "lagCompensation"]);

/** @param {string} link The delay and loss that the server adds, if any. */
export function showLink(link) {
  setText("link", link || "none");
  find("hint", HTMLElement).hidden = link !== "";
}

/**
 * Shows the connection's figures and applies the switches, until the signal aborts.
 * @param {Match} match
 * @param {AbortSignal} signal
 */
export function runOverlay(match, signal) {
  for (const [i, name] of switches.entries()) {
    const checkbox = find(name, HTMLInputElement);
    const apply = () => {
      match.motion[name] = checkbox.checked;
    };
    apply();
    checkbox.addEventListener("change", apply, { signal });
    window.addEventListener("keydown", (event) => event.code === `Digit${i + 1}` && !event.repeat && checkbox.click(), {
      signal,
    });
  }
  showFigures(match);
  const timer = setInterval(() => showFigures(match), 250);
  signal.addEventListener("abort", () => clearInterval(timer));
}

/** @param {Match} match */
function showFigures({ room, motion }) {
  const { corrections, delay } = motion.stats;
  setText("carrier", room.carrier === "webrtc" ? "WebRTC" : "WebSocket");
  setText("round-trip", room.silence > 1500 ? "no answer" : `${Math.round(room.roundTrip)} ms ping`);
  setText("corrections", String(corrections));
  setText("delay", `${Math.round(delay)} ms late`);
}

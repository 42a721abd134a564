/** @import { Input, Vec } from "./types/match.js" */
import { Stick } from "./stick.js";
import { isZero, minus, plus, unit, zero } from "./vec.js";

const [up, left, down, right] = [
  { X: 0, Y: -1 },
  { X: -1, Y: 0 },
  { X: 0, Y: 1 },
  { X: 1, Y: 0 },
];
const runKeys = { KeyW: up, KeyA: left, KeyS: down, KeyD: right };
const fireKeys = { ArrowUp: up, ArrowLeft: left, ArrowDown: down, ArrowRight: right };

/** Turns the keyboard, the mouse and two thumbs into inputs. */
export class Controls {
  runStick = new Stick();
  fireStick = new Stick();
  /** The way from our player, who is in the middle of the screen, to the mouse. */
  #mouse = zero;
  #mouseDown = false;
  /** @type {Set<string>} */
  #keys = new Set();
  /** Keeps a click or a key press that is over before the next step. */
  #tap = zero;

  /**
   * Listens until the signal aborts.
   * @param {HTMLCanvasElement} canvas
   * @param {AbortSignal} signal
   */
  constructor(canvas, signal) {
    window.addEventListener("keydown", (event) => this.#keyDown(event), { signal });
    window.addEventListener("keyup", (event) => this.#keys.delete(event.code), { signal });
    window.addEventListener("blur", () => this.#keys.clear(), { signal });
    canvas.addEventListener("pointerdown", (event) => this.#pointerDown(event), { signal });
    window.addEventListener("pointermove", (event) => this.#pointerMove(event), { signal });
    window.addEventListener("pointerup", (event) => this.#pointerUp(event), { signal });
    window.addEventListener("pointercancel", (event) => this.#pointerUp(event), { signal });
    canvas.addEventListener("contextmenu", (event) => event.preventDefault(), { signal });
  }

  /**
   * Returns the input for one step.
   * @returns {Input}
   */
  take() {
    const run = firstOf(this.#way(runKeys), this.runStick.way);
    const fire = firstOf(this.#firing(), this.#tap);
    this.#tap = zero;
    return { Run: run, Fire: fire };
  }

  /** Where the player points, firing or not. It is zero if nothing says. */
  get aim() {
    return firstOf(this.#firing(), this.#mouse);
  }

  #firing() {
    return firstOf(this.#way(fireKeys), unit(this.fireStick.way), this.#mouseDown ? this.#mouse : zero);
  }

  /** @param {Record<string, Vec>} keys */
  #way(keys) {
    return unit([...this.#keys].map((code) => keys[code] ?? zero).reduce(plus, zero));
  }

  /** @param {KeyboardEvent} event */
  #keyDown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    this.#keys.add(event.code);
    if (event.code in fireKeys) this.#tap = this.#firing();
  }

  /** @param {PointerEvent} event */
  #pointerDown(event) {
    if (event.pointerType === "mouse") {
      this.#pointerMove(event);
      this.#mouseDown = true;
      this.#tap = this.#mouse;
    } else {
      const stick = event.clientX < innerWidth / 2 ? this.runStick : this.fireStick;
      stick.grab(event.pointerId, pointOf(event));
    }
  }

  /** @param {PointerEvent} event */
  #pointerMove(event) {
    if (event.pointerType === "mouse")
      this.#mouse = unit(minus(pointOf(event), { X: innerWidth / 2, Y: innerHeight / 2 }));
    this.runStick.drag(event.pointerId, pointOf(event));
    this.fireStick.drag(event.pointerId, pointOf(event));
  }

  /** @param {PointerEvent} event */
  #pointerUp(event) {
    if (event.pointerType === "mouse") this.#mouseDown = false;
    this.runStick.release(event.pointerId);
    this.fireStick.release(event.pointerId);
  }
}

/** @type {(event: PointerEvent) => Vec} */
const pointOf = (event) => ({ X: event.clientX, Y: event.clientY });

/** @type {(...ways: Vec[]) => Vec} */
const firstOf = (...ways) => ways.find((way) => !isZero(way)) ?? zero;

/** @import { Vec } from "./types/match.js" */
import { disc, ring } from "./sprites.js";
import { length, minus, plus, times, zero } from "./vec.js";

/** In pixels: how far a thumb goes for full speed, and how far it may stray and still be at rest. */
const radius = 48;
const deadZone = 10;

/** A joystick that appears wherever a thumb comes down. */
export class Stick {
  /** No longer than 1. */
  way = zero;
  /** @type {{ id: number, centre: Vec } | undefined} */
  #touch;

  /**
   * @param {number} id
   * @param {Vec} at
   */
  grab(id, at) {
    this.#touch ??= { id, centre: at };
  }

  /**
   * @param {number} id
   * @param {Vec} to
   */
  drag(id, to) {
    if (this.#touch?.id !== id) return;
    const pull = minus(to, this.#touch.centre);
    this.way = length(pull) < deadZone ? zero : times(pull, 1 / Math.max(length(pull), radius));
  }

  /** @param {number} id */
  release(id) {
    if (this.#touch?.id !== id) return;
    this.#touch = undefined;
    this.way = zero;
  }

  /** @param {CanvasRenderingContext2D} pen In the page's pixels. */
  draw(pen) {
    if (!this.#touch) return;
    const { centre } = this.#touch;
    disc(pen, centre, radius, "#ffffff14");
    ring(pen, centre, radius, 2, "#ffffff40");
    disc(pen, plus(centre, times(this.way, radius)), radius / 2.2, "#ffffff60");
  }
}

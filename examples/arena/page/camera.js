/** @import { Vec } from "./types/match.js" */
import { length, minus, plus, times, zero } from "./vec.js";

/** The time in which the camera covers most of the way to its target, in milliseconds. */
const easing = 20;

/** Keeps a point of the map in the middle of a canvas that fills the window. */
export class Camera {
  centre = zero;
  #movedAt = 0;

  /**
   * A predicted player moves once in a step, which is less often than a screen draws. Easing hides that.
   * @param {Vec} target
   * @param {number} now
   */
  follow(target, now) {
    const behind = minus(this.centre, target);
    const remains = length(behind) > 3 ? 0 : Math.exp((this.#movedAt - now) / easing);
    this.centre = plus(target, times(behind, remains));
    this.#movedAt = now;
  }

  /**
   * Fits the canvas to the window, and makes the pen draw in the page's pixels.
   * @param {CanvasRenderingContext2D} pen
   */
  usePixels(pen) {
    const density = Math.min(devicePixelRatio, 2);
    const [width, height] = [Math.round(innerWidth * density), Math.round(innerHeight * density)];
    if (pen.canvas.width !== width) pen.canvas.width = width;
    if (pen.canvas.height !== height) pen.canvas.height = height;
    pen.setTransform(density, 0, 0, density, 0, 0);
  }

  /**
   * Makes the pen draw in the map's cells. Every window shows about as many of them.
   * @param {CanvasRenderingContext2D} pen
   */
  useCells(pen) {
    const cell = Math.sqrt(innerWidth * innerHeight) / 26;
    this.usePixels(pen);
    pen.translate(innerWidth / 2, innerHeight / 2);
    pen.scale(cell, cell);
    pen.translate(-this.centre.X, -this.centre.Y);
  }
}

/** @import { Vec } from "./types/match.js" */
import { line } from "./sprites.js";
import { plus, times } from "./vec.js";

const lifetime = 550; // milliseconds

/** The sparks of hits and explosions. Only this page knows of them. */
export class Sparks {
  /** @type {{ from: Vec, way: Vec, colour: string, born: number }[]} */
  #sparks = [];

  /**
   * @param {Vec} from
   * @param {number} radius
   * @param {string} colour
   */
  burst(from, radius, colour) {
    if (document.hidden) return; // no frame would come to clear them
    for (let i = 0; i < 12 * radius; i++) {
      const angle = 2 * Math.PI * Math.random();
      const way = times({ X: Math.cos(angle), Y: Math.sin(angle) }, radius * (0.4 + 0.6 * Math.random()));
      this.#sparks.push({ from, way, colour, born: performance.now() });
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} now
   */
  draw(pen, now) {
    this.#sparks = this.#sparks.filter(({ born }) => now < born + lifetime);
    for (const { from, way, colour, born } of this.#sparks) {
      const left = Math.min(1 - (now - born) / lifetime, 1);
      line(pen, plus(from, times(way, 1 - left ** 3)), times(way, 0.2 * left), 0.14 * left, colour);
    }
  }
}

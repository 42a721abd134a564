import { clamp } from "../world/numbers.js";

/** The delay is what all but one in so many of the latest ticks needed. */
const outliers = 50;
const window = 4000;
const minSamples = 150;
/** A gap between ticks that says nothing of the link: the world was at rest, or an end had stalled. */
const silence = 250;
/** Covers the rounding of the server's times. */
const margin = 1;
/** The timeline changes its speed by an error's share of `settling`, within these bounds. */
const settling = 400;
const minSlew = 0.01;
const maxSpeedup = 0.25;
/** How far behind it may be before it skips ahead. */
const maxError = 500;

/**
 * Maps this machine's time to the server's time that is shown. All are in milliseconds.
 *
 * As each tick is heard of, it measures how far behind this machine's time the previous one was. Showing any later
 * moment would have run out of states just then. That one measure takes in latency, jitter, loss and drift.
 */
export class Timeline {
  readonly #step: number;
  readonly #capacity: number;
  readonly #needs: number[] = [];
  #heard = 0;
  /** The shown time is this machine's less an offset, which has been moving toward the target since a time. */
  #course = { offset: 0, target: 0, since: 0, slew: 0 };

  constructor(step: number) {
    this.#step = step;
    this.#capacity = Math.max(window / step, minSamples);
  }

  /** It never falls, and is 0 until a tick has been heard of. */
  shown(now: number): number {
    return this.#needs.length === 0 ? 0 : Math.max(now - this.#offsetAt(now), 0);
  }

  #offsetAt(now: number): number {
    const { offset, target, since, slew } = this.#course;
    const reach = (now - since) * slew;
    return offset + clamp(target - offset, -reach, reach);
  }

  /** Takes the time of the latest tick that has been heard of. */
  observe(now: number, heard: number): void {
    if (heard <= this.#heard) return;
    const first = this.#needs.length === 0;
    const rested = first || heard - this.#heard > Math.max(silence, 3 * this.#step);
    this.#needs.push(now - (rested ? heard - this.#step : this.#heard));
    if (this.#needs.length > this.#capacity) this.#needs.shift();
    this.#heard = heard;

    const sorted = Float64Array.from(this.#needs).sort();
    const target = (sorted.at(-1 - Math.floor(sorted.length / outliers)) ?? 0) + margin;
    const offset = first || this.#offsetAt(now) - target > maxError ? target : this.#offsetAt(now);
    // At a slew of 1, a timeline that is falling back stands still.
    const slew = clamp(Math.abs(target - offset) / settling, minSlew, target < offset ? maxSpeedup : 1);
    this.#course = { offset, target, since: now, slew };
  }
}

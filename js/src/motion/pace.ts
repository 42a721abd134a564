import { clamp } from "../world/numbers.js";

/** The longest gap between an object's changes that is not a rest, in milliseconds. */
export const maxPace = 600;
/** By how much an object's speed changes while its lag does. */
const lagSlew = 0.2;
const maxRamps = 8;

/**
 * Learns how often an object changes. One that does so less than once a step lags the timeline by the difference, so
 * that its next state is there in time.
 */
export class Pace {
  readonly step: number;
  interval: number;
  /** The latest gaps, each with whether the object was known to stand still during it. */
  #gaps: { readonly length: number; readonly still: boolean }[] = [];
  /** The latest changes of the lag, oldest first. Each starts at a time of the timeline. */
  #ramps: { readonly since: number; readonly from: number; readonly to: number }[] = [];

  constructor(step: number) {
    this.step = step;
    this.interval = step;
  }

  get slow(): boolean {
    return this.interval > 1.5 * this.step;
  }

  /** Returns how far behind a time of the timeline the object is shown. */
  lag(at: number): number {
    const ramp = this.#ramps.findLast(({ since }) => since <= at) ?? this.#ramps[0];
    if (!ramp) return 0;
    const reach = Math.max(at - ramp.since, 0) * lagSlew;
    return ramp.from + clamp(ramp.to - ramp.from, -reach, reach);
  }

  /**
   * Takes a change at a time, and the gap before it. A loss makes one gap long and a resend makes one short, so no
   * single gap counts. Uneven gaps in which the object stood still are its own stops and starts, and no pace.
   */
  observe(at: number, length: number, still: boolean): void {
    this.#gaps = length > maxPace ? [] : [...this.#gaps.slice(-2), { length, still }];
    if (this.#gaps.length < 3) return;
    const [least = 0, middle = 0] = this.#gaps.map((gap) => gap.length).sort((a, b) => a - b);
    const steady = middle - least < 1.5 * this.step || this.#gaps.every((gap) => !gap.still);
    if (middle < this.interval - this.step / 2) this.#set(at, middle);
    else if (least > this.interval + this.step / 2 && steady) this.#set(at, least);
  }

  #set(at: number, interval: number): void {
    this.interval = Math.max(Math.round(interval / this.step), 1) * this.step;
    this.#ramps = [
      ...this.#ramps.slice(1 - maxRamps),
      { since: at, from: this.lag(at), to: this.interval - this.step },
    ];
  }
}

import type { Fields, Value } from "../values/value.js";
import { type Budget, cost } from "../world/budget.js";
import { clamp } from "../world/numbers.js";
import type { Cell, Replica } from "../world/replica.js";
import { newSlot } from "../world/slots.js";
import { isCurve, mix } from "./curves.js";
import { Lane } from "./lane.js";
import { type Known, Track } from "./track.js";

/** A correction is small if the object could have covered it in so many milliseconds, at the fastest that it has been steered. */
const smallCorrection = 500;
const correctionFade = 120;
/** How long an object takes to fall back from the present to the timeline. */
const handoverFade = 500;

/** Returns the value that is the fraction t, between 0 and 1, of the way from a to b. It must not change them. */
export type Blend<T = Value> = (a: T, b: T, t: number) => T;

/** The smooth fields at one time. */
interface Pose {
  readonly floats: readonly (readonly number[])[];
  readonly others: readonly Value[];
}

/** An object as it is shown. */
export class Figure {
  readonly replica: Replica;
  readonly track: Track<Pose>;
  /** Whether this client predicts it, and so is shown its present. */
  steered = false;
  /** The times of its spawn and its despawn. */
  readonly born: number;
  died = Number.POSITIVE_INFINITY;
  /** About the memory of its states, as of the latest. */
  cost = 0;
  readonly #lanes: { readonly name: string; readonly cell: Cell; readonly lane: Lane }[] = [];
  /** The fields that step, or have a blend. */
  readonly #others: Cell[] = [];
  #versions = -1;
  #poseCost = 0;
  /** When the offsets that hide a jump begin to fade, and when they have. */
  #fade = { start: 0, end: 0 };

  constructor(replica: Replica, step: number, born: number, budget: Budget) {
    this.replica = replica;
    this.track = new Track(step);
    this.born = born;
    for (const cell of replica.cells) {
      const { name, layout, smooth } = cell.field;
      if (isCurve(smooth)) this.#lanes.push({ name, cell, lane: new Lane(smooth, newSlot(layout).value(budget)) });
      else if (smooth) this.#others.push(cell);
    }
  }

  /** Adds the state that the server has sent, if that has changed. */
  sample(before: Known): void {
    const { replica } = this;
    const cells = [...this.#lanes.map(({ cell }) => cell), ...this.#others];
    const versions = cells.reduce((sum, cell) => sum + (replica.versions[cell.index] ?? 0), 0);
    if (versions === this.#versions) return;
    this.#versions = versions;
    const floats = this.#lanes.map(({ cell, lane }) => lane.floatsOf(replica.sent(cell)));
    this.track.add({ floats, others: this.#others.map((cell) => replica.sent(cell)) }, replica.time, before);
    const poseCost = cells.reduce((sum, cell) => sum + cell.field.layout.cost + cell.slot.cost, cost.container);
    this.#poseCost = Math.max(this.#poseCost, poseCost);
    this.cost = this.#poseCost * this.track.length;
  }

  /** Returns whether the object is there at a time of the timeline. */
  exists(shown: number): boolean {
    const at = shown - this.track.pace.lag(shown);
    return (at >= this.born || this.steered) && at < this.died;
  }

  /** Returns a copy of the object, as it is to be drawn now. With no time of the timeline, it is drawn in the present. */
  show(now: number, shown: number | undefined, known: Known, blends: ReadonlyMap<string, Blend>): Fields {
    const copy = { ...this.replica.object };
    const share = this.#share(now);
    const located = this.steered || shown === undefined ? undefined : this.track.locate(shown, known);
    if (!located) {
      for (const { name, lane } of share > 0 ? this.#lanes : [])
        copy[name] = lane.compose(lane.floatsOf(copy[name]), share);
      return copy;
    }
    const [from, to, t] = located;
    for (const [i, { name, lane }] of this.#lanes.entries()) {
      copy[name] = lane.compose(mix(lane.curve, from.floats[i] ?? [], to.floats[i] ?? [], t), share);
    }
    for (const [i, { field }] of this.#others.entries()) {
      const [a, b] = [from.others[i] ?? null, to.others[i] ?? null];
      const blend = t > 0 ? blends.get(field.smooth) : undefined;
      copy[field.name] = t >= 1 ? b : blend ? blend(a, b, t) : a;
    }
    return copy;
  }

  /** Returns how much of the offsets remains. */
  #share(now: number): number {
    const { start, end } = this.#fade;
    return now >= end ? 0 : Math.min((end - now) / (end - start), 1);
  }

  /** Records where the object is, before a change that `moved`, `corrected` or `handOver` follows. */
  mark(): void {
    for (const { name, lane } of this.#lanes) lane.marked = lane.floatsOf(this.replica.object[name]);
  }

  /** Says that an input has brought the object from its mark to where it is. */
  moved(): void {
    for (const { name, lane } of this.#lanes) {
      lane.fastest = Math.max(lane.fastest, lane.distanceTo(lane.floatsOf(this.replica.object[name])));
    }
  }

  /** Says that a correction has. It hides a small one, and returns the longest way that a linear field has gone. */
  corrected(now: number): number {
    const { step } = this.track.pace;
    let longest = 0;
    for (const { name, lane } of this.#lanes) {
      const floats = lane.floatsOf(this.replica.object[name]);
      const distance = lane.distanceTo(floats);
      if (distance <= (lane.fastest * smallCorrection) / step) lane.hide(floats, this.#share(now));
      else lane.reveal();
      longest = Math.max(longest, distance);
    }
    this.#fade = { start: now, end: now + Math.max(correctionFade, 2 * step) };
    return longest;
  }

  /** Eases an object that was shown at its mark onto the timeline. */
  handOver(now: number, shown: number, known: Known): void {
    const located = this.track.locate(shown, known);
    if (!located) return;
    const [from, to, t] = located;
    for (const [i, { lane }] of this.#lanes.entries()) {
      lane.hide(mix(lane.curve, from.floats[i] ?? [], to.floats[i] ?? [], t), this.#share(now));
    }
    const start = now + clamp(this.track.start - shown, 0, handoverFade); // it waits for the timeline to reach its first state
    this.#fade = { start, end: start + handoverFade };
  }

  /** Shows the object where it is, with no trace of earlier jumps. */
  snap(): void {
    this.#fade = { start: 0, end: 0 };
    this.mark();
  }
}

import type { Value } from "../values/value.js";
import { appendFloats, mapFloats } from "../world/shape.js";
import { type Curve, difference, distance, mapQuaternions, nearer, normalised } from "./curves.js";

/** A smooth field that is made of floats. It can hide a jump, by an offset that fades away. */
export class Lane {
  readonly curve: Curve;
  /** Its floats before the latest change. */
  marked: readonly number[];
  /** The farthest that one input has moved it. */
  fastest = 0;
  readonly #zero: Value;
  #offsets: readonly number[] = [];

  constructor(curve: Curve, zero: Value) {
    this.curve = curve;
    this.#zero = zero;
    this.marked = this.floatsOf(zero);
  }

  floatsOf(value: unknown): number[] {
    return appendFloats([], this.#zero, value);
  }

  /** Returns the value of the floats, with a share of the offset. */
  compose(floats: readonly number[], share: number): Value {
    let shown = floats;
    if (share > 0) shown = floats.map((x, i) => x + (this.#offsets[i] ?? 0) * share);
    if (share > 0 && this.curve === "quaternion") shown = mapQuaternions(shown, normalised);
    let next = 0;
    return mapFloats(this.#zero, () => shown[next++] ?? 0);
  }

  /** Returns how far the floats are from the mark. It is 0 for a rotation. */
  distanceTo(floats: readonly number[]): number {
    return this.curve === "linear" ? distance(this.marked, floats) : 0;
  }

  /** Hides the jump from the mark to the floats, along with the share that remains of earlier jumps. */
  hide(floats: readonly number[], share: number): void {
    const from =
      this.curve === "quaternion"
        ? mapQuaternions(this.marked, (q, first) => nearer(q, floats.slice(first, first + 4)))
        : this.marked;
    this.#offsets = floats.map((to, i) => {
      const offset = (this.#offsets[i] ?? 0) * share + difference(this.curve, to, from[i] ?? to);
      return Number.isFinite(offset) ? offset : 0;
    });
  }

  reveal(): void {
    this.#offsets = [];
  }
}

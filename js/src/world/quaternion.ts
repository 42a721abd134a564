import { MalformedError } from "../bytes.js";
import { Budget } from "./budget.js";
import type { Description } from "./description.js";
import { clamp, round } from "./numbers.js";
import { appendFloats, mapFloats, type Shape, Sink, Source } from "./shape.js";

/** Any component that is left out is larger than this. */
const leastOmitted = 0.25;

/** The index of the component that is left out, and then the other three. */
type Packed = number[];

/** Packs quaternions as "Rotations" in docs/wire-replication.md says. */
class Packer {
  /** How many steps a component goes to either side of zero. */
  readonly #most: number;

  constructor(bits: number) {
    this.#most = 2 ** (bits - 1) - 1;
  }

  unpack(packed: Packed): number[] {
    if (packed.every((part) => part === 0)) return [0, 0, 0, 0];
    const [omitted = 0, ...sent] = packed;
    const q = sent.map((n) => Math.fround(((n - this.#most - 1) / this.#most) * Math.SQRT1_2));
    const remainder = q.reduce((rest, c) => rest - c * c, 1);
    q.splice(omitted, 0, Math.fround(Math.sqrt(Math.max(remainder, 0))));
    return q;
  }

  pack(q: number[]): Packed {
    const size = Math.max(...q.map(Math.abs));
    if (size === 0 || !Number.isFinite(size)) return [0, 0, 0, 0];
    const exact = this.#packExactly(q);
    if (exact) return exact;
    const largest = q.findIndex((c) => Math.abs(c) === size);
    const scaled = q.map((c) => c / (q[largest] ?? 1));
    const length = Math.sqrt(scaled.reduce((sum, c) => sum + c * c, 0));
    const unit = scaled.map((c) => c / length);
    const nearest = this.#packWithout(unit, largest);
    return this.#packExactly(this.unpack(nearest)) ?? nearest;
  }

  /** Returns the first packing that unpacks to q or -q. */
  #packExactly(q: number[]): Packed | undefined {
    for (const [omitted, component] of q.entries()) {
      if (Math.abs(component) < leastOmitted) continue;
      const positive = q.map((c) => c * Math.sign(component));
      const packed = this.#packWithout(positive, omitted);
      if (this.unpack(packed).every((c, i) => c === positive[i])) return packed;
    }
    return undefined;
  }

  #packWithout(q: number[], omitted: number): Packed {
    const most = this.#most;
    const sent = q.filter((_, i) => i !== omitted);
    return [omitted, ...sent.map((c) => clamp(round((c / Math.SQRT1_2) * most), -most, most) + most + 1)];
  }
}

/** The holder is the shape of the arrays and structs that the four floats are in. */
export function quaternionShape(described: Description, holder: Shape): Shape {
  const bits = described.whole("bits", 4, 20);
  const zero = holder.cost < 4096 ? holder.zero() : null;
  if (appendFloats([], zero, zero).length !== 4) throw new MalformedError("a quaternion is not four floats");
  const packer = new Packer(bits);
  const widths = [2, bits, bits, bits];
  return {
    cost: holder.cost,
    zero: holder.zero,
    read(source) {
      const q = packer.unpack(widths.map((width) => source.bits(width)));
      return mapFloats(zero, () => q.shift() ?? 0);
    },
    write(sink, value) {
      // The way through the holder refuses what does not fit, and rounds each float32.
      const plain = new Sink(sink.objects);
      holder.write(plain, value);
      const rounded = holder.read(new Source(plain.bytes(), new Budget(holder.cost)));
      const packed = packer.pack(appendFloats([], zero, rounded));
      for (const [i, width] of widths.entries()) sink.bits(packed[i] ?? 0, width);
    },
  };
}

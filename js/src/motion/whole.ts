import { MalformedError, toHex } from "../bytes.js";
import { messageOf } from "../errors.js";
import type { Fields, Objects, Value } from "../values/value.js";
import { BitWriter } from "../world/bits.js";
import { type Budget, cost } from "../world/budget.js";
import { misfit, Sink, Source } from "../world/shape.js";
import { memberOf } from "../world/shapes.js";
import type { Layout, Packing } from "../world/types.js";

/** Packs a field with nothing left out, as "Whole values" in docs/wire-motion.md says. */
export class WholeCodec {
  readonly #objects: Objects;
  readonly #budget: Budget;

  constructor(objects: Objects, budget: Budget) {
    this.#objects = objects;
    this.#budget = budget;
  }

  /** Throws a TypeError, which names the field, for a value that does not fit. */
  pack(layout: Layout, value: unknown): Uint8Array {
    const writer = new BitWriter();
    try {
      this.#write(writer, layout, value);
    } catch (cause) {
      throw new TypeError(`${layout.name || "the value"}: ${messageOf(cause)}`, { cause });
    }
    return writer.bytes();
  }

  #write(writer: BitWriter, layout: Layout, value: unknown): void {
    if (layout.kind === "single") {
      this.#writeValue(writer, layout.value, value);
    } else if (layout.kind === "struct") {
      for (const member of layout.members) this.#write(writer, member, memberOf(value, member.name));
    } else if (layout.kind === "map") {
      if (!(value instanceof Map)) throw misfit(value, "a Map");
      this.#writeEntries(writer, layout.key, layout.value, value);
    } else {
      const isList = Array.isArray(value) || value instanceof Uint8Array;
      if (!isList || (layout.length > 0 && value.length !== layout.length)) {
        throw misfit(value, layout.length > 0 ? `an array of ${layout.length}` : "an array");
      }
      writer.count(value.length + 1);
      for (const element of value) this.#writeValue(writer, layout.value, element);
    }
  }

  /** Sorts the entries, so that equal maps give equal bits. */
  #writeEntries(writer: BitWriter, key: Packing, value: Packing, map: Map<unknown, unknown>): void {
    const entries = [...map].map((entry) => {
      const bits = new BitWriter();
      this.#writeValue(bits, key, entry[0]);
      this.#writeValue(bits, value, entry[1]);
      return { bits, order: toHex(bits.bytes()) };
    });
    entries.sort((a, b) => (a.order < b.order ? -1 : 1));
    writer.count(entries.length + 1);
    for (const { bits } of entries) writer.append(bits.bytes(), bits.length);
  }

  #writeValue(writer: BitWriter, packing: Packing, value: unknown): void {
    const sink = new Sink(this.#objects);
    packing.shape.write(sink, value);
    if (packing.refs) writer.count(sink.refs.length);
    for (const id of sink.refs) writer.varint(id);
    writer.append(sink.bytes(), sink.length);
  }

  /** Returns a value that shares nothing with any other. Throws {@link MalformedError}. */
  unpack(layout: Layout, bytes: Uint8Array): Value {
    this.#budget.refill();
    return this.#read(new Source(bytes, this.#budget), layout);
  }

  #read(source: Source, layout: Layout): Value {
    if (layout.kind === "single") return this.#readValue(source, layout.value);
    if (layout.kind === "struct") {
      return Object.fromEntries(layout.members.map((member) => [member.name, this.#read(source, member)]));
    }
    const length = Math.max(source.count(source.remaining + 1) - 1, 0);
    source.spend(cost.buffer + length * cost.scalar);
    const element = () => this.#readValue(source, layout.value);
    if (layout.kind === "map") {
      return new Map(Array.from({ length }, () => [this.#readValue(source, layout.key), element()]));
    }
    if (layout.length > 0 && length !== layout.length)
      throw new MalformedError("an array has another length than its type");
    return layout.kind === "bytes" ? source.take(8 * length) : Array.from({ length }, element);
  }

  #readValue(source: Source, packing: Packing): Value {
    const length = packing.refs ? source.count(source.remaining) : 0;
    const refs = Array.from({ length }, () => (this.#objects.find(source.varint()) ?? null) as Fields | null);
    return source.valueWith(packing.shape, refs);
  }
}

export function sameBytes(a: Uint8Array, b: Uint8Array | undefined): boolean {
  return a.length === b?.length && a.every((byte, i) => byte === b[i]);
}

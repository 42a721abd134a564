import { MalformedError } from "../bytes.js";
import type { Fields, ID, Objects, Value } from "../values/value.js";
import { BitReader, BitWriter } from "./bits.js";
import type { Budget } from "./budget.js";

/** How the values of one type are packed. */
export interface Shape {
  /** About the memory that a value takes, apart from its strings and opaque parts. */
  readonly cost: number;
  zero(): Value;
  read(source: Source): Value;
  /** Throws a TypeError or a RangeError for a value that does not fit. */
  write(sink: Sink, value: unknown): void;
}

/** Bits to read values from, and the objects that the value at hand refers to. */
export class Source extends BitReader {
  /** About the memory of all that has been read. */
  spent = 0;
  readonly budget: Budget;
  #refs: readonly (Fields | null)[] = [];
  #refsUsed = 0;

  constructor(bytes: Uint8Array, budget: Budget) {
    super(bytes);
    this.budget = budget;
  }

  spend(bytes: number): void {
    this.spent += bytes;
    this.budget.spend(bytes);
  }

  /** Reads a value that has no references. */
  value(shape: Shape): Value {
    this.spend(shape.cost);
    return shape.read(this);
  }

  /** Reads a value that uses up the references. */
  valueWith(shape: Shape, refs: readonly (Fields | null)[]): Value {
    this.#refs = refs;
    this.#refsUsed = 0;
    const value = this.value(shape);
    if (this.#refsUsed < refs.length) throw new MalformedError("a value lists references that it does not use");
    return value;
  }

  nextRef(): Fields | null {
    const ref = this.#refs[this.#refsUsed++];
    if (ref === undefined) throw new MalformedError("a value uses more references than it lists");
    return ref;
  }
}

/** The bits of a value, and the IDs of the objects that it refers to, with 0 for nil. */
export class Sink extends BitWriter {
  readonly refs: ID[] = [];
  readonly objects: Objects;

  constructor(objects: Objects) {
    super();
    this.objects = objects;
  }
}

/** Returns the error for a value that is not what a shape wants. */
export function misfit(value: unknown, wanted: string): TypeError {
  const found = typeof value === "number" || typeof value === "bigint" || value == null ? value : `a ${typeof value}`;
  return new TypeError(`expected ${wanted}, got ${found}`);
}

/** Goes through the numbers of a value that is made of nothing else, and returns a copy with what change makes of each. */
export function mapFloats(value: Value, change: (float: number) => number): Value {
  if (typeof value !== "object" || value === null) return change(Number(value));
  if (Array.isArray(value)) return value.map((element) => mapFloats(element, change));
  const copy = { ...value } as Fields;
  for (const name of Object.keys(copy)) copy[name] = mapFloats(copy[name] ?? 0, change);
  return copy;
}

/** Appends the numbers of a value to floats. They are those that zero, a value of the same shape, has, in its order. */
export function appendFloats(floats: number[], zero: Value, value: unknown): number[] {
  if (typeof zero !== "object" || zero === null) {
    floats.push(Number(value));
    return floats;
  }
  for (const [name, member] of Object.entries(zero)) appendFloats(floats, member, (value as Fields | null)?.[name]);
  return floats;
}

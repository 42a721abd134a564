import { MalformedError } from "../bytes.js";
import type { Fields, Value } from "../values/value.js";
import { type Budget, cost } from "./budget.js";
import { isStale, type Message, type Piece, readKey, readPiece, refreshed } from "./piece.js";
import { maxLength } from "./shapes.js";
import type { Layout, Packing } from "./types.js";

/**
 * What the server last sent of a field, or of a member of one. The page has a collection of its own, so that what it
 * writes there does not spoil the changes to come. Reading is apart from applying, as a body counts whole or not at all.
 */
export interface Slot<Delta = unknown> {
  /** About the memory that it takes, beyond its zero value. */
  readonly cost: number;
  read(message: Message): Delta;
  apply(delta: Delta): void;
  /** Returns the value. Each collection in it is new, and counts as work. */
  value(budget: Budget): Value;
  pieces(): Piece[];
  /** Takes out the objects that have gone. */
  forget(budget: Budget): void;
}

/** Returns a slot that holds the zero value. */
export function newSlot(layout: Layout): Slot {
  switch (layout.kind) {
    case "single":
      return new SingleSlot(layout.value);
    case "list":
      return new ListSlot(layout.value, layout.length);
    case "bytes":
      return new BytesSlot(layout.length);
    case "map":
      return new MapSlot(layout.key, layout.value);
    case "struct":
      return new StructSlot(layout.members);
  }
}

class SingleSlot implements Slot<Piece> {
  readonly #packing: Packing;
  #piece: Piece | undefined;

  constructor(packing: Packing) {
    this.#packing = packing;
  }

  get cost(): number {
    return this.#piece?.cost ?? 0;
  }

  read(message: Message): Piece {
    return readPiece(message, this.#packing);
  }

  apply(piece: Piece): void {
    this.#piece = piece;
  }

  value(): Value {
    return this.#piece ? this.#piece.value : this.#packing.shape.zero();
  }

  pieces(): Piece[] {
    return this.#piece ? [this.#piece] : [];
  }

  forget(budget: Budget): void {
    this.#piece &&= refreshed(this.#piece, this.#packing, budget);
  }
}

/** A list's new length, and the runs that have changed, each with the index of its first element. */
interface Runs<Run> {
  readonly length: number;
  readonly runs: readonly [index: number, run: Run][];
}

function readRuns<Run>(message: Message, fixed: number, size: number, readRun: (length: number) => Run): Runs<Run> {
  const exists = message.bit();
  const length = exists ? message.count(maxLength) : 0;
  if (fixed > 0 && length !== fixed) throw new MalformedError("an array has another length than its type");
  const runs: [number, Run][] = [];
  for (let index = 0; exists && message.bit(); index += size) {
    index += size * message.count();
    if (index >= length) throw new MalformedError("an element lies past the end of its list");
    message.spend(cost.container + cost.piece);
    runs.push([index, readRun(Math.min(size, length - index))]);
  }
  return { length, runs };
}

const missingElements = "a list grew without its new elements";

class ListSlot implements Slot<Runs<Piece>> {
  cost = 0;
  readonly #packing: Packing;
  readonly #fixed: number;
  #elements: Piece[] = [];

  constructor(packing: Packing, fixed: number) {
    this.#packing = packing;
    this.#fixed = fixed;
  }

  read(message: Message): Runs<Piece> {
    return readRuns(message, this.#fixed, 1, () => readPiece(message, this.#packing));
  }

  apply({ length, runs }: Runs<Piece>): void {
    const elements = this.#elements;
    for (const dropped of elements.splice(length)) this.cost -= cost.piece + dropped.cost;
    for (const [index, piece] of runs) {
      if (index > elements.length) throw new MalformedError(missingElements);
      this.cost += piece.cost - (elements[index]?.cost ?? -cost.piece);
      elements[index] = piece;
    }
    if (elements.length < length) throw new MalformedError(missingElements);
  }

  value(budget: Budget): Value {
    if (this.#elements.length < this.#fixed) return Array.from({ length: this.#fixed }, this.#packing.shape.zero);
    budget.spend(cost.scalar * this.#elements.length);
    return this.#elements.map((piece) => piece.value);
  }

  pieces(): Piece[] {
    return this.#elements;
  }

  forget(budget: Budget): void {
    this.#elements = this.#elements.map((piece) => refreshed(piece, this.#packing, budget));
  }
}

const bytesPerRun = 32;

class BytesSlot implements Slot<Runs<Uint8Array>> {
  readonly #fixed: number;
  #bytes: Uint8Array;

  constructor(fixed: number) {
    this.#fixed = fixed;
    this.#bytes = new Uint8Array(fixed);
  }

  get cost(): number {
    return 2 * (this.#bytes.length - this.#fixed);
  }

  read(message: Message): Runs<Uint8Array> {
    return readRuns(message, this.#fixed, bytesPerRun, (length) => message.take(8 * length));
  }

  apply({ length, runs }: Runs<Uint8Array>): void {
    const old = this.#bytes;
    if (length > old.length + bytesPerRun * runs.length) throw new MalformedError(missingElements);
    this.#bytes = new Uint8Array(length);
    this.#bytes.set(old.subarray(0, length));
    for (const [index, run] of runs) this.#bytes.set(run, index);
  }

  value(budget: Budget): Value {
    budget.spend(2 * this.#bytes.length);
    return this.#bytes.slice();
  }

  pieces(): Piece[] {
    return [];
  }

  forget(): void {}
}

interface Entry {
  readonly key: Piece;
  readonly value: Piece;
}

interface Entries {
  /** Whether the old entries are dropped. */
  readonly whole: boolean;
  /** By the text of the key. One with no entry is a deletion. */
  readonly changes: readonly [text: string, entry: Entry | undefined][];
}

class MapSlot implements Slot<Entries> {
  cost = 0;
  readonly #key: Packing;
  readonly #value: Packing;
  readonly #entries = new Map<string, Entry>();

  constructor(key: Packing, value: Packing) {
    this.#key = key;
    this.#value = value;
  }

  read(message: Message): Entries {
    if (!message.bit()) return { whole: true, changes: [] };
    const whole = message.bit();
    const changes: [string, Entry | undefined][] = [];
    while (message.bit()) {
      const [text, sent] = readKey(message, this.#key);
      // A key that is an array or a struct stays the same object, by which a Map knows it.
      const key = this.#entries.get(text)?.key ?? sent;
      const entry = message.bit() ? { key, value: readPiece(message, this.#value) } : undefined;
      if (!key.packed?.refs.includes(undefined)) changes.push([text, entry]);
    }
    return { whole, changes };
  }

  apply({ whole, changes }: Entries): void {
    if (whole) {
      this.#entries.clear();
      this.cost = 0;
    }
    for (const [text, entry] of changes) this.#set(text, entry);
  }

  #set(text: string, entry: Entry | undefined): void {
    const costOf = (of?: Entry) => (of ? 2 * cost.entry + text.length + of.key.cost + of.value.cost : 0);
    this.cost += costOf(entry) - costOf(this.#entries.get(text));
    if (entry) this.#entries.set(text, entry);
    else this.#entries.delete(text);
  }

  value(budget: Budget): Value {
    budget.spend(cost.container * this.#entries.size);
    const map = new Map<Value, Value>();
    for (const { key, value } of this.#entries.values()) map.set(key.value, value.value);
    return map;
  }

  pieces(): Piece[] {
    return [...this.#entries.values()].flatMap(({ key, value }) => [key, value]);
  }

  forget(budget: Budget): void {
    for (const [text, { key, value }] of this.#entries) {
      if (isStale(key)) this.#set(text, undefined);
      else if (isStale(value)) this.#set(text, { key, value: refreshed(value, this.#value, budget) });
    }
  }
}

type Members = readonly [member: Slot, delta: unknown][];

class StructSlot implements Slot<Members> {
  readonly #members: readonly { readonly name: string; readonly slot: Slot }[];

  constructor(members: readonly Layout[]) {
    this.#members = members.map((member) => ({ name: member.name, slot: newSlot(member) }));
  }

  get cost(): number {
    return this.#members.reduce((sum, { slot }) => sum + slot.cost, 0);
  }

  read(message: Message): Members {
    const changes: [Slot, unknown][] = [];
    for (const { slot } of this.#members) {
      if (message.bit()) changes.push([slot, slot.read(message)]);
    }
    return changes;
  }

  apply(changes: Members): void {
    for (const [slot, delta] of changes) slot.apply(delta);
  }

  value(budget: Budget): Value {
    const struct: Fields = {};
    for (const { name, slot } of this.#members) struct[name] = slot.value(budget);
    return struct;
  }

  pieces(): Piece[] {
    return this.#members.flatMap(({ slot }) => slot.pieces());
  }

  forget(budget: Budget): void {
    for (const { slot } of this.#members) slot.forget(budget);
  }
}

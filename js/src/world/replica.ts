import { MalformedError } from "../bytes.js";
import type { Fields, ID, Value } from "../values/value.js";
import { cost } from "./budget.js";
import { announceElements } from "./elements.js";
import { equal } from "./equal.js";
import type { Node } from "./node.js";
import { isStale, type Message, type Target } from "./piece.js";
import { newSlot, type Slot } from "./slots.js";
import type { Store } from "./store.js";
import type { Field, ObjectType } from "./types.js";

const replicas = new WeakMap<object, Replica>();

/** Returns what is known of one of a world's objects, even after it has gone. */
export function replicaOf(object: object): Replica | undefined {
  return replicas.get(object);
}

/** One field of one object. */
export class Cell {
  readonly field: Field;
  slot: Slot;
  /** The server's version at which it changed, or 0 if it has not been sent. */
  version = 0;
  /** While it is predicted, what the server sends stays out of the object. */
  predicted = false;
  /** Whether the slot is ahead of the object. */
  dirty = false;
  /** While it is dirty: the collection before that, if anybody listens to its elements. */
  elementsBefore: Value | undefined;

  constructor(field: Field) {
    this.field = field;
    this.slot = newSlot(field.layout);
  }
}

/** The fields of a body that are news. */
export type Body = [cell: Cell, version: number, delta: unknown][];

/** A client's copy of one of the server's objects. */
export class Replica implements Target {
  readonly id: ID;
  readonly type: ObjectType;
  readonly node: Node;
  /** What the page sees. */
  readonly object: Fields = {};
  readonly cells: readonly Cell[];
  /** The objects whose fields refer to this one. */
  readonly referrers = new Set<Replica>();
  /** The number by which the present connection names it, and the version of the batch that bound that. */
  handle = -1;
  boundAt = 0;
  /** The server's time of its values. */
  time = 0;
  /** About the memory that it takes. */
  cost: number;
  readonly #store: Store;
  readonly #targets = new Set<Replica>();
  #dirty = false;

  constructor(store: Store, node: Node, type: ObjectType, id: ID) {
    store.budget.hold(type.cost);
    store.budget.spend(type.cost);
    this.#store = store;
    this.id = id;
    this.type = type;
    this.node = node;
    this.cost = type.cost;
    this.cells = type.fields.map((field) => new Cell(field));
    for (const cell of this.cells) this.object[cell.field.name] = this.sent(cell);
    replicas.set(this.object, this);
  }

  get gone(): boolean {
    return this.node.ending !== undefined;
  }

  /** Returns a field as the server last sent it. */
  sent(cell: Cell): Value {
    const { layout } = cell.field;
    if (layout.kind !== "single") this.#store.budget.spend(layout.cost);
    return cell.slot.value(this.#store.budget);
  }

  /** Reads a body that was written at a version, and changes nothing. */
  read(message: Message, version: number): Body {
    const body: Body = [];
    for (const cell of this.cells) {
      if (!message.bit()) continue;
      const changedAt = version - message.count();
      if (changedAt <= 0) throw new MalformedError("a field is older than the world");
      const delta = cell.slot.read(message);
      if (changedAt > cell.version) body.push([cell, changedAt, delta]);
    }
    return body;
  }

  /** Takes a body that dates from a time. The object follows when the store is flushed. */
  apply(body: Body, time: number): void {
    for (const [cell, version, delta] of body) {
      this.#touch(cell);
      cell.version = version;
      cell.slot.apply(delta);
    }
    if (body.length > 0) this.time = Math.max(this.time, time);
  }

  /** Takes a field's value away at a version. */
  zero(cell: Cell, version: number): void {
    this.#store.budget.spend(cell.field.layout.cost);
    this.#touch(cell);
    cell.version = version;
    cell.slot = newSlot(cell.field.layout);
  }

  /** Takes the objects that have gone out of its fields. */
  forget(): void {
    for (const cell of this.cells) {
      if (!cell.field.layout.refs || !cell.slot.pieces().some(isStale)) continue;
      this.#touch(cell);
      cell.slot.forget(this.#store.budget);
    }
  }

  #touch(cell: Cell): void {
    if (cell.dirty) return;
    cell.dirty = true;
    if (this.node.announced && cell.field.listeners.hasElementListeners) cell.elementsBefore = this.sent(cell);
    this.markDirty();
  }

  /** Has the store's next flush look at it. */
  markDirty(): void {
    if (!this.#dirty) this.#store.dirty.push(this);
    this.#dirty = true;
  }

  /** Brings the object up to date, and queues the events of that. */
  flush(): void {
    let total = this.type.cost;
    let refs = false;
    for (const cell of this.cells) {
      total += cell.slot.cost;
      if (!cell.dirty) continue;
      refs ||= cell.field.layout.refs;
      this.#flushCell(cell);
    }
    this.#dirty = false;
    this.#store.budget.hold(total - this.cost);
    this.#store.budget.spend(this.cells.length);
    this.cost = total;
    if (refs) this.#track();
  }

  #flushCell(cell: Cell): void {
    const before = cell.elementsBefore;
    cell.dirty = false;
    if (before !== undefined) {
      const after = this.sent(cell);
      cell.elementsBefore = undefined;
      this.#store.budget.spend(cell.slot.cost);
      this.#store.queue(this.node, () => announceElements(cell.field.listeners, this.object, before, after));
    }
    if (!cell.predicted) this.set(cell.field, this.sent(cell));
  }

  /** Sets a field of the object, and queues the event if that is a change. */
  set(field: Field, value: Value): void {
    const { change } = field.listeners;
    if (change.size > 0 && this.node.announced) {
      const old = this.object[field.name] ?? null;
      if (!equal(old, value)) this.#store.queue(this.node, () => change.emit(this.object, old));
    }
    this.object[field.name] = value;
  }

  /** Records which objects its fields refer to. */
  #track(): void {
    this.untrack();
    for (const cell of this.cells) {
      for (const piece of cell.field.layout.refs ? cell.slot.pieces() : []) {
        const refs = piece.packed?.refs ?? [];
        this.#store.budget.spend(cost.piece * (1 + refs.length));
        for (const target of refs) {
          if (target instanceof Replica) this.#targets.add(target);
        }
      }
    }
    for (const target of this.#targets) target.referrers.add(this);
  }

  untrack(): void {
    for (const target of this.#targets) target.referrers.delete(this);
    this.#targets.clear();
  }
}

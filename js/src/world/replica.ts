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
  /** Its place among the object's fields. */
  readonly index: number;
  /** What the server last sent, unless that was a scalar that went straight to the object. */
  slot: Slot;
  /** Whether the slot is ahead of the object. */
  dirty = false;
  /** While it is dirty: the collection before that, if anybody listens to its elements. */
  elementsBefore: Value | undefined;

  constructor(field: Field, index: number) {
    this.field = field;
    this.index = index;
    this.slot = newSlot(field.layout);
  }
}

/** A client's copy of one of the server's objects. */
export class Replica implements Target {
  readonly id: ID;
  readonly type: ObjectType;
  readonly node: Node;
  /** What the page sees. */
  readonly object: Fields = {};
  readonly cells: readonly Cell[];
  /** By field: the server's version at which it changed, or 0 if it has not been sent. */
  readonly versions: number[];
  /** The fields that are being predicted, each with what the server has sent meanwhile, which stays out of the object. */
  withheld: Map<Cell, Value> | undefined;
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
    this.cells = type.fields.map((field, index) => new Cell(field, index));
    this.versions = type.fields.map(() => 0);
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

  /**
   * Takes a body that was written at a version and a time, unless it has a reference that dangles, and returns whether
   * it did. The object is up to date once the store has been flushed.
   */
  takeBody(message: Message, version: number, time: number): boolean {
    const { fields, refs } = this.type;
    const { versions } = this;
    // Most changes are of scalars. Unless something could hold one back, it goes straight to the object.
    const direct = !refs && !this.#dirty && !this.withheld;
    let staged: [cell: Cell, version: number, delta: unknown][] | undefined;
    for (let i = 0; i < fields.length; i++) {
      if (!message.bit()) continue;
      const changedAt = version - message.count();
      if (changedAt <= 0) throw new MalformedError("a field is older than the world");
      const isNews = changedAt > (versions[i] as number);
      const field = fields[i] as Field;
      if (direct && field.scalar) {
        const value = field.scalar.read(message);
        if (!isNews) continue;
        versions[i] = changedAt;
        this.time = Math.max(this.time, time);
        this.set(field, value);
      } else {
        const cell = this.cells[i] as Cell;
        const delta = cell.slot.read(message);
        staged ??= [];
        if (isNews) staged.push([cell, changedAt, delta]);
      }
    }
    if (staged && !message.dangling) this.#apply(staged, time);
    return !message.dangling;
  }

  #apply(staged: [cell: Cell, version: number, delta: unknown][], time: number): void {
    for (const [cell, version, delta] of staged) {
      this.#touch(cell);
      this.versions[cell.index] = version;
      this.time = Math.max(this.time, time);
      cell.slot.apply(delta);
    }
  }

  /** Takes a field's value away at a version. */
  zero(cell: Cell, version: number): void {
    this.#store.budget.spend(cell.field.layout.cost);
    this.#touch(cell);
    this.versions[cell.index] = version;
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
    if (this.withheld?.has(cell)) this.withheld.set(cell, this.sent(cell));
    else this.set(cell.field, this.sent(cell));
  }

  /** Sets a field of the object, and queues the event if that is a change. */
  set(field: Field, value: Value): void {
    if (field.listeners.change.size > 0 && this.node.announced) {
      const old = this.object[field.name] ?? null;
      if (!equal(old, value)) this.#queueChange(field, old);
    }
    this.object[field.name] = value;
  }

  #queueChange(field: Field, old: Value): void {
    this.#store.budget.spend(cost.op);
    this.#store.queue(this.node, () => field.listeners.change.emit(this.object, old));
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

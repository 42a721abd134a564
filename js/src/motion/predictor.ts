import { noBytes, Reader } from "../bytes.js";
import type { Value } from "../values/value.js";
import { equal } from "../world/equal.js";
import type { Node } from "../world/node.js";
import type { Cell, Replica } from "../world/replica.js";
import type { Input } from "./inputs.js";
import { sameBytes, type WholeCodec } from "./whole.js";

/** Where the server says that a stream's inputs have led. */
export interface State {
  readonly stream: number;
  readonly serial: number;
  /** The last input that was run or given up, and the last that need not be sent again. */
  readonly ran: number;
  readonly received: number;
  /** The predicted fields, in the order in which the client named them. One is empty if the client may not have it. */
  readonly fields: readonly Uint8Array[];
}

/** The most fields that a server lets a client predict. */
const maxFields = 1024;

export function readState(data: Uint8Array): State {
  const reader = new Reader(data);
  const [stream, serial, ran] = [reader.varint(), reader.varint(), reader.varint()];
  const received = ran + reader.varint();
  reader.varint(); // the last input that spawned a node
  const fields: Uint8Array[] = [];
  while (reader.remaining > 0 && fields.length < maxFields) fields.push(reader.prefixed());
  return { stream, serial, ran, received, fields };
}

/** A field that the server's Move left otherwise than the page's. */
export interface Correction {
  readonly object: object;
  readonly field: string;
  readonly predicted: Value;
  readonly actual: Value;
}

/** One field of a node's head or of an item. */
class Part {
  readonly replica: Replica;
  readonly cell: Cell;
  readonly #codec: WholeCodec;

  constructor(replica: Replica, cell: Cell, codec: WholeCodec) {
    this.replica = replica;
    this.cell = cell;
    this.#codec = codec;
  }

  get value(): Value {
    return this.replica.object[this.cell.field.name] ?? null;
  }

  set value(value: Value) {
    this.replica.object[this.cell.field.name] = value;
  }

  pack(): Uint8Array {
    return this.#codec.pack(this.cell.field.layout, this.value);
  }

  unpack(bytes: Uint8Array): Value {
    return this.#codec.unpack(this.cell.field.layout, bytes);
  }
}

interface Step {
  readonly input: Input;
  /** By predicted field: how the input left it. */
  readonly after: Uint8Array[];
}

export interface PredictorOptions {
  readonly codec: WholeCodec;
  /** How many inputs it remembers. */
  readonly capacity: number;
  move(input: Input, replaying: boolean): void;
  /** Hears of each field that becomes predicted. */
  claim(replica: Replica, field: string): void;
}

/**
 * Runs a node's inputs ahead of the server, and remembers where each led. A field is predicted from the first time that
 * `move` changes it. Replication then leaves it alone, and the server tells its value after each input instead.
 */
export class Predictor {
  readonly #options: PredictorOptions;
  readonly #parts: Part[];
  /** In the order in which they became so. */
  readonly #predicted: Part[] = [];
  /** The last input that the server is known to have run, and then the later ones. */
  #steps: Step[] = [{ input: { number: 0, view: 0, fields: [] }, after: [] }];

  constructor(node: Node, options: PredictorOptions) {
    this.#options = options;
    this.#parts = node.replicas.flatMap((replica) =>
      replica.cells.map((cell) => new Part(replica, cell, options.codec)),
    );
  }

  /** How many inputs the server is not known to have run. */
  get pending(): number {
    return this.#steps.length - 1;
  }

  advance(input: Input): void {
    const step = { input, after: [...(this.#steps.at(-1)?.after ?? [])] };
    this.#steps = [...this.#steps.slice(-this.#options.capacity), step];
    this.#run(step, false);
  }

  /** Runs `move` on copies of the fields, and rounds what it changes as the server does. */
  #run(step: Step, replaying: boolean): void {
    const before = this.#parts.map((part) => ({ part, value: part.value, packed: part.pack() }));
    for (const { part, packed } of before) part.value = part.unpack(packed);
    let after: Uint8Array[];
    try {
      this.#options.move(step.input, replaying);
      after = this.#parts.map((part) => part.pack());
    } finally {
      for (const { part, value } of before) part.value = value;
    }
    for (const [i, { part, packed }] of before.entries()) {
      const changed = after[i] ?? packed;
      if (!sameBytes(packed, changed)) {
        this.#predict(part, packed);
        part.value = part.unpack(changed);
      }
      if (this.#predicted.includes(part)) step.after[this.#predicted.indexOf(part)] = changed;
    }
  }

  /** Takes over a field. No earlier input changed it, so each left it as it was before. */
  #predict(part: Part, before: Uint8Array): void {
    if (this.#predicted.includes(part)) return;
    part.replica.withheld ??= new Map();
    part.replica.withheld.set(part.cell, part.value);
    this.#predicted.push(part);
    for (const step of this.#steps) step.after.push(before);
    this.#options.claim(part.replica, part.cell.field.name);
  }

  /** Returns how the server's state differs from what was predicted. If it does, {@link replay} must follow. */
  confirm(state: State): Correction[] {
    const index = this.#steps.findIndex((step) => step.input.number === state.ran);
    const base = this.#steps[index]?.after;
    if (!base) return []; // the input has been forgotten, and the server will skip to those that have not
    this.#steps = this.#steps.slice(index);
    return this.#predicted.flatMap((part, i) => {
      const sent = state.fields[i] ?? noBytes;
      if (sent.length === 0 || sameBytes(sent, base[i])) return [];
      // Other bytes may still be the same value, as those of a nil slice and an empty one are.
      const predicted = part.unpack(base[i] ?? noBytes);
      const actual = part.unpack(sent);
      if (equal(predicted, actual)) return [];
      base[i] = sent.slice();
      return [{ object: part.replica.object, field: part.cell.field.name, predicted, actual }];
    });
  }

  /** Goes back to the server's state and runs the later inputs again. It queues the events of the fields that end up different. */
  replay(): void {
    const [base, ...later] = this.#steps;
    const before = this.#predicted.map((part) => ({ part, old: part.value }));
    for (const [i, part] of this.#predicted.entries()) part.value = part.unpack(base?.after[i] ?? noBytes);
    for (const step of later) this.#run(step, true);
    for (const { part, old } of before) {
      const corrected = part.value;
      part.value = old;
      part.replica.set(part.cell.field, corrected);
    }
  }

  /** Gives the predicted fields back to replication, with the values that the server last sent. */
  release(): void {
    for (const part of this.#predicted) part.value = part.replica.withheld?.get(part.cell) ?? null;
    for (const { replica } of this.#predicted) replica.withheld = undefined;
  }
}

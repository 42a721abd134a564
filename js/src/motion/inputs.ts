import { Writer } from "../bytes.js";
import type { Fields, Value } from "../values/value.js";
import { memberOf } from "../world/shapes.js";
import type { InputType } from "../world/types.js";
import { sameBytes, type WholeCodec } from "./whole.js";

/** The most bytes in one input, and in one message of them. */
const maxInput = 256;
const maxMessage = 1000;
/** For how many milliseconds either end holds inputs. Older ones are given up. */
export const inputMemory = 2000;
/**
 * A message has all the inputs that are not acknowledged, if they take at most so many bytes. Otherwise one message in
 * each interval does, and the others have the new input and the last few before it, which covers most losses.
 */
const smallMessage = 40;
const fullInterval = 100;
const repeated = 2;

/** What a player did in one step. */
export interface Input {
  /** It counts from 1 in its stream. */
  readonly number: number;
  /** The server's time at which the player was shown others. */
  readonly view: number;
  /** Each packed. */
  readonly fields: readonly Uint8Array[];
}

/** A field of an input is named "Outer.Inner" for a struct in a struct, and has no name if it is the whole input. */
function pathOf(name: string): string[] {
  return name === "" ? [] : name.split(".");
}

export function packInput(codec: WholeCodec, type: InputType, input: unknown): Uint8Array[] {
  const fields = type.fields.map((layout) => codec.pack(layout, pathOf(layout.name).reduce(memberOf, input)));
  const size = fields.reduce((sum, field) => sum + field.length, 0);
  if (size > maxInput) throw new RangeError(`the input takes ${size} bytes, and the limit is ${maxInput}`);
  return fields;
}

/** Returns the input as the server's Move gets it. */
export function unpackInput(codec: WholeCodec, type: InputType, { fields }: Input): Value {
  const input: Fields = {};
  for (const [i, layout] of type.fields.entries()) {
    const value = codec.unpack(layout, fields[i] ?? new Uint8Array());
    const path = pathOf(layout.name);
    const name = path.pop();
    if (name === undefined) return value;
    path.reduce(innerStruct, input)[name] = value;
  }
  return input;
}

/** The names are the server's, so only an own property that is a plain object may be followed. */
function innerStruct(outer: Fields, name: string): Fields {
  const inner = Object.hasOwn(outer, name) ? outer[name] : undefined;
  const struct = inner && Object.getPrototypeOf(inner) === Object.prototype ? (inner as Fields) : {};
  outer[name] = struct;
  return struct;
}

/** Holds a stream's inputs until the server has them. */
export class Outbox {
  readonly #stream: number;
  readonly #capacity: number;
  readonly #fullEvery: number;
  #pending: Input[] = [];
  #last = 0;
  #messages = 0;

  /** The step is in milliseconds. */
  constructor(stream: number, step: number) {
    this.#stream = stream;
    this.#capacity = Math.floor(inputMemory / step);
    this.#fullEvery = Math.max(Math.floor(fullInterval / step), 1);
  }

  add(view: number, fields: readonly Uint8Array[]): Input {
    const input = { number: ++this.#last, view: Math.round(view), fields };
    this.#pending = [...this.#pending.slice(1 - this.#capacity), input];
    return input;
  }

  acknowledge(number: number): void {
    this.#pending = this.#pending.filter((input) => input.number > number);
  }

  /** Returns what to send after an input has been added, or else after a silence, when it must be `full`. */
  message(full: boolean): Uint8Array | undefined {
    if (this.#pending.length === 0) return undefined;
    let all = encodeInputs(this.#stream, true, this.#pending);
    while (all.length > maxMessage && this.#pending.length > 1) {
      this.#pending = this.#pending.slice(Math.ceil(this.#pending.length / 8)); // the server would give those up anyway
      all = encodeInputs(this.#stream, true, this.#pending);
    }
    const due = ++this.#messages % this.#fullEvery === 0;
    if (full || due || all.length <= smallMessage || this.#pending.length <= 1 + repeated) return all;
    return encodeInputs(this.#stream, false, this.#pending.slice(-1 - repeated));
  }
}

/** Each input has only the fields that differ from the one before. `oldest` says that no earlier one will be sent again. */
export function encodeInputs(stream: number, oldest: boolean, inputs: readonly Input[]): Uint8Array {
  const writer = new Writer().varint(stream).varint(2 * (inputs[0]?.number ?? 0) + Number(oldest));
  let previous: Input | undefined;
  for (const input of inputs) {
    const later = input.view - (previous?.view ?? 0);
    writer.varint(later < 0 ? -2 * later - 1 : 2 * later);
    const changed = input.fields.map((field, i) => !sameBytes(field, previous?.fields[i]));
    for (let first = 0; first < changed.length; first += 8) {
      writer.u8(changed.slice(first, first + 8).reduce((mask, set, bit) => mask | (Number(set) << bit), 0));
    }
    for (const field of input.fields.filter((_, i) => changed[i])) writer.append(field);
    previous = input;
  }
  return writer.bytes();
}

import { encodeDateToTimeSpec, encodeTimeSpecToTimestamp } from "@msgpack/msgpack";
import { type Integer, toInteger, toUtf8, Writer } from "../bytes.js";
import { Extension, type ID, maxDepth, type Objects, Raw, Ref, referenceExtension, timeExtension } from "./value.js";

const scratch = new DataView(new ArrayBuffer(8));

/** Encodes one value as MessagePack. Throws a TypeError or a RangeError for one that cannot travel. */
export function encode(value: unknown, objects?: Objects): Uint8Array {
  const writer = new Writer();
  new Encoder(writer, objects).value(value, 0);
  return writer.bytes();
}

/** Returns the number that stands for an object's ID in a call. */
export function checkID(id: ID): ID {
  const whole = typeof id === "bigint" || Number.isSafeInteger(id);
  if (!whole || id < 0 || id >= 2n ** 64n) throw new RangeError(`${id} is not an object's ID`);
  return id;
}

/** The library's own encoder sends a Map as an empty one, and wraps a bigint that is too large. */
class Encoder {
  readonly #writer: Writer;
  readonly #objects: Objects | undefined;

  constructor(writer: Writer, objects: Objects | undefined) {
    this.#writer = writer;
    this.#objects = objects;
  }

  value(value: unknown, depth: number): void {
    if (value === null || value === undefined) this.#writer.u8(0xc0);
    else if (typeof value === "boolean") this.#writer.u8(value ? 0xc3 : 0xc2);
    else if (typeof value === "number") this.#number(value);
    else if (typeof value === "bigint") this.#integer(toInteger(value));
    else if (typeof value === "string") this.#string(value);
    else if (typeof value === "object") this.#object(value, depth);
    else throw new TypeError(`a ${typeof value} cannot travel`);
  }

  #number(value: number): void {
    if (Number.isSafeInteger(value) && !Object.is(value, -0)) {
      this.#integer(value);
      return;
    }
    scratch.setFloat64(0, value);
    this.#writer.u8(0xcb).u32(scratch.getUint32(0)).u32(scratch.getUint32(4));
  }

  #integer(value: Integer): void {
    const writer = this.#writer;
    if (value < -(2n ** 63n) || value >= 2n ** 64n) throw new RangeError(`${value} does not fit in 64 bits`);
    if (typeof value === "bigint" || value < -(2 ** 31) || value >= 2 ** 32) {
      writer.u8(value < 0 ? 0xd3 : 0xcf).u64(BigInt(value));
    } else if (value >= 0x80) this.#sized(value, 0xcc, 0xcd);
    else if (value >= -0x20) writer.u8(value);
    else if (value >= -0x80) writer.u8(0xd0).u8(value);
    else if (value >= -0x8000) writer.u8(0xd1).u16(value);
    else writer.u8(0xd2).u32(value);
  }

  /** Writes a head, and n in the fewest bytes. The head for 32 bits always follows that for 16. */
  #sized(n: number, head8: number | undefined, head16: number): void {
    if (n < 0x100 && head8 !== undefined) this.#writer.u8(head8).u8(n);
    else if (n < 0x1_0000) this.#writer.u8(head16).u16(n);
    else this.#writer.u8(head16 + 1).u32(n);
  }

  #string(value: string): void {
    const bytes = toUtf8(value);
    if (bytes.length < 32) this.#writer.u8(0xa0 | bytes.length);
    else this.#sized(bytes.length, 0xd9, 0xda);
    this.#writer.append(bytes);
  }

  #binary(bytes: Uint8Array): void {
    this.#sized(bytes.length, 0xc4, 0xc5);
    this.#writer.append(bytes);
  }

  #object(value: object, depth: number): void {
    const id = value instanceof Ref ? value.id : this.#objects?.idOf(value);
    if (id === null) this.#writer.u8(0xc0);
    else if (id !== undefined) this.#reference(checkID(id));
    else if (value instanceof Uint8Array) this.#binary(value);
    else if (value instanceof ArrayBuffer) this.#binary(new Uint8Array(value));
    else if (value instanceof Raw) this.#writer.append(value.bytes);
    else if (value instanceof Date) this.#time(value);
    else if (value instanceof Extension) this.#extension(value.type, value.data);
    else this.#container(value, depth);
  }

  #container(value: object, depth: number): void {
    if (depth >= maxDepth) throw new RangeError(`the value has a cycle, or is nested more than ${maxDepth} deep`);
    const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
    if (Array.isArray(value)) this.#array(value, depth);
    else if (value instanceof Map) this.#map([...value], depth);
    else if (ArrayBuffer.isView(value) && Symbol.iterator in value) this.#array([...(value as Float64Array)], depth);
    else if (kind === "Object") this.#map(definedFields(value), depth);
    else throw new TypeError(`a value of type ${kind} cannot travel`);
  }

  #array(elements: readonly unknown[], depth: number): void {
    if (elements.length < 16) this.#writer.u8(0x90 | elements.length);
    else this.#sized(elements.length, undefined, 0xdc);
    for (const element of elements) this.value(element, depth + 1);
  }

  #map(entries: readonly [unknown, unknown][], depth: number): void {
    if (entries.length < 16) this.#writer.u8(0x80 | entries.length);
    else this.#sized(entries.length, undefined, 0xde);
    for (const [key, value] of entries) {
      this.value(key, depth + 1);
      this.value(value, depth + 1);
    }
  }

  #time(date: Date): void {
    if (Number.isNaN(date.getTime())) throw new RangeError("an invalid Date cannot travel");
    this.#extension(timeExtension, encodeTimeSpecToTimestamp(encodeDateToTimeSpec(date)));
  }

  #reference(id: ID): void {
    const length = [1, 2, 4].find((bytes) => id < 256 ** bytes) ?? 8;
    const whole = new Writer().u64(BigInt(id)).bytes();
    this.#extension(referenceExtension, whole.subarray(8 - length));
  }

  #extension(type: number, data: Uint8Array): void {
    const fixed = [1, 2, 4, 8, 16].indexOf(data.length);
    if (fixed >= 0) this.#writer.u8(0xd4 + fixed);
    else this.#sized(data.length, 0xc7, 0xc8);
    this.#writer.u8(type).append(data);
  }
}

/** A field that is undefined is left out, so that Go leaves it zero. */
function definedFields(value: object): [string, unknown][] {
  return Object.entries(value).filter(([, field]) => field !== undefined);
}

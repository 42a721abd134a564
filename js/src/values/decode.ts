import { decodeTimestampExtension } from "@msgpack/msgpack";
import { copyOf, fromUtf8, MalformedError, Reader, toInteger } from "../bytes.js";
import {
  Extension,
  type Fields,
  maxDepth,
  type Objects,
  Ref,
  referenceExtension,
  setField,
  timeExtension,
  type Value,
} from "./value.js";

/** The memory that one decoded value may take, as in Go's default `codec.Limits`. */
const maxDecoded = 64 << 20;

/** An engine may hash numbers with no secret, so keys can be chosen that make a Map take minutes to fill. */
const maxMapTime = 2000;

/** Estimates, in bytes, of what an engine spends on each thing. */
const cost = { element: 24, entry: 80, object: 64, buffer: 200 };

const scratch = new DataView(new ArrayBuffer(8));

/** Decodes exactly one MessagePack value, which shares no memory with the bytes. Throws {@link MalformedError}. */
export function decode(bytes: Uint8Array, objects?: Objects): Value {
  return decodeAndWeigh(bytes, objects).value;
}

/** Like {@link decode}, but also estimates the bytes of memory that the value takes. */
export function decodeAndWeigh(bytes: Uint8Array, objects?: Objects): { value: Value; weight: number } {
  const reader = new Reader(bytes);
  const decoder = new Decoder(reader, objects);
  const value = decoder.value(0);
  if (reader.remaining > 0) throw new MalformedError(`${reader.remaining} bytes follow the value`);
  return { value, weight: decoder.spent };
}

/**
 * The library's own decoder makes every map an object, which loses keys that are not strings, and it has no budget
 * for a whole value's memory or depth. So only times are left to it.
 */
class Decoder {
  spent = 0;
  readonly #reader: Reader;
  readonly #objects: Objects | undefined;
  #mapsDeadline: number | undefined;

  constructor(reader: Reader, objects: Objects | undefined) {
    this.#reader = reader;
    this.#objects = objects;
  }

  value(depth: number): Value {
    const reader = this.#reader;
    const head = reader.u8();
    if (head < 0x80) return head;
    if (head < 0x90) return this.#map(head & 0x0f, depth);
    if (head < 0xa0) return this.#array(head & 0x0f, depth);
    if (head < 0xc0) return this.#string(head & 0x1f);
    if (head >= 0xe0) return head - 0x100;
    switch (head) {
      case 0xc0:
        return null;
      case 0xc2:
      case 0xc3:
        return head === 0xc3;
      case 0xc4:
      case 0xc5:
      case 0xc6:
        return this.#binary(this.#unsigned(head - 0xc4));
      case 0xc7:
      case 0xc8:
      case 0xc9:
        return this.#extension(this.#unsigned(head - 0xc7));
      case 0xca:
        scratch.setUint32(0, reader.u32());
        return scratch.getFloat32(0);
      case 0xcb:
        scratch.setUint32(0, reader.u32());
        scratch.setUint32(4, reader.u32());
        return scratch.getFloat64(0);
      case 0xcc:
      case 0xcd:
      case 0xce:
        return this.#unsigned(head - 0xcc);
      case 0xcf:
        return toInteger(reader.u64());
      case 0xd0:
        return (reader.u8() << 24) >> 24;
      case 0xd1:
        return (reader.u16() << 16) >> 16;
      case 0xd2:
        return reader.u32() | 0;
      case 0xd3:
        return toInteger(BigInt.asIntN(64, reader.u64()));
      case 0xd4:
      case 0xd5:
      case 0xd6:
      case 0xd7:
      case 0xd8:
        return this.#extension(1 << (head - 0xd4));
      case 0xd9:
      case 0xda:
      case 0xdb:
        return this.#string(this.#unsigned(head - 0xd9));
      case 0xdc:
      case 0xdd:
        return this.#array(this.#unsigned(head - 0xdb), depth);
      case 0xde:
      case 0xdf:
        return this.#map(this.#unsigned(head - 0xdd), depth);
      default:
        throw new MalformedError("the byte c1 begins no MessagePack value");
    }
  }

  /** Reads an integer of 2^power bytes. */
  #unsigned(power: number): number {
    if (power === 0) return this.#reader.u8();
    return power === 1 ? this.#reader.u16() : this.#reader.u32();
  }

  #spend(bytes: number): void {
    this.spent += bytes;
    if (this.spent > maxDecoded)
      throw new MalformedError(`the value would take more than ${maxDecoded} bytes of memory`);
  }

  #enter(count: number, costOfEach: number, depth: number): void {
    if (depth >= maxDepth) throw new MalformedError(`the value is nested more than ${maxDepth} deep`);
    if (count > this.#reader.remaining) throw new MalformedError("the bytes end inside an array or a map");
    this.#spend(cost.object + count * costOfEach);
  }

  #string(length: number): string {
    this.#spend(2 * length);
    return fromUtf8(this.#reader.take(length));
  }

  #binary(length: number): Uint8Array {
    this.#spend(cost.buffer + length);
    return copyOf(this.#reader.take(length));
  }

  #array(length: number, depth: number): Value[] {
    this.#enter(length, cost.element, depth);
    const array: Value[] = [];
    while (array.length < length) array.push(this.value(depth + 1));
    return array;
  }

  #map(size: number, depth: number): Fields | Map<Value, Value> {
    this.#enter(size, cost.entry, depth);
    const entries: [Value, Value][] = [];
    while (entries.length < size) entries.push([this.value(depth + 1), this.value(depth + 1)]);
    const fields: Fields = {};
    for (const [key, value] of entries) {
      if (typeof key !== "string") return this.#mapOf(entries);
      setField(fields, key, value);
    }
    return fields;
  }

  #mapOf(entries: [Value, Value][]): Map<Value, Value> {
    this.#spend(cost.buffer);
    const map = new Map<Value, Value>();
    for (const [i, [key, value]] of entries.entries()) {
      map.set(key, value);
      if (i % 1024 === 1023) this.#checkTime();
    }
    return map;
  }

  #checkTime(): void {
    this.#mapsDeadline ??= performance.now() + maxMapTime;
    if (performance.now() > this.#mapsDeadline) throw new MalformedError("the keys of a map take too long to index");
  }

  #extension(length: number): Value {
    const type = (this.#reader.u8() << 24) >> 24;
    const data = this.#binary(length);
    if (type === referenceExtension) return this.#reference(data);
    return type === timeExtension ? decodeTime(data) : new Extension(type, data);
  }

  #reference(data: Uint8Array): Value {
    if (![1, 2, 4, 8].includes(data.length)) throw new MalformedError(`an object's ID has ${data.length} bytes`);
    const id = toInteger(data.reduce((high, byte) => (high << 8n) | BigInt(byte), 0n));
    if (!this.#objects) return new Ref(id);
    return (this.#objects.find(id) as Fields | null | undefined) ?? null;
  }
}

function decodeTime(data: Uint8Array): Date {
  if (![4, 8, 12].includes(data.length)) throw new MalformedError(`a time has ${data.length} bytes`);
  const date = decodeTimestampExtension(data);
  if (Number.isNaN(date.getTime())) throw new MalformedError("a time is outside the range of Date");
  return date;
}

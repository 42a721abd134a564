/** An exact integer: a number if it is within ±(2^53 - 1), and a bigint only beyond that. So `===` compares two. */
export type Integer = number | bigint;

/** Returns n in the form that {@link Integer} describes. */
export function toInteger(n: bigint): Integer {
  const rounded = Number(n);
  return Number.isSafeInteger(rounded) ? rounded : n;
}

/** Bytes from the network that break their format, or a budget. */
export class MalformedError extends Error {
  override readonly name = "MalformedError";
}

export const noBytes: Uint8Array = new Uint8Array(0);

const textEncoder = new TextEncoder();
const textDecoder = new TextDecoder("utf-8", { ignoreBOM: true });

export function toUtf8(text: string): Uint8Array {
  return textEncoder.encode(text);
}

/** Bytes that are not UTF-8 become U+FFFD. */
export function fromUtf8(bytes: Uint8Array): string {
  return textDecoder.decode(bytes);
}

/** Returns text as at most max bytes of UTF-8. If it had to be cut short, it ends in an ellipsis. */
export function shorten(text: string, max: number): Uint8Array {
  const bytes = toUtf8(text);
  if (bytes.length <= max) return bytes;
  const ellipsis = toUtf8("…");
  const { written } = textEncoder.encodeInto(text, bytes.subarray(0, max - ellipsis.length));
  return new Writer().append(bytes.subarray(0, written)).append(ellipsis).bytes();
}

/** Returns bytes that share no memory with the given ones, even if those are a Node Buffer. */
export function copyOf(bytes: Uint8Array): Uint8Array<ArrayBuffer> {
  return new Uint8Array(bytes);
}

export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Reads the fields that docs/wire.md defines. Each method throws {@link MalformedError} if the bytes end too soon. */
export class Reader {
  readonly #bytes: Uint8Array;
  #position = 0;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  get remaining(): number {
    return this.#bytes.length - this.#position;
  }

  u8(): number {
    const byte = this.#bytes[this.#position];
    if (byte === undefined) throw new MalformedError("the bytes end inside a field");
    this.#position++;
    return byte;
  }

  u16(): number {
    return this.u8() * 0x100 + this.u8();
  }

  u32(): number {
    return this.u16() * 0x1_0000 + this.u16();
  }

  u64(): bigint {
    return (BigInt(this.u32()) << 32n) | BigInt(this.u32());
  }

  /** Reads a varint that may take all 64 bits, such as an ID. */
  varint64(): Integer {
    // Seven bytes hold 49 bits, which a number keeps exactly.
    let low = 0;
    for (let scale = 1; scale < 2 ** 49; scale *= 128) {
      const byte = this.u8();
      low += (byte & 0x7f) * scale;
      if (byte < 0x80) return low;
    }
    let value = BigInt(low);
    for (let shift = 49n; shift < 64n; shift += 7n) {
      const byte = this.u8();
      value |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80 && value < 2n ** 64n) return toInteger(value);
    }
    throw new MalformedError("a varint has more than 64 bits");
  }

  /** Reads a varint that counts something. */
  varint(max = Number.MAX_SAFE_INTEGER): number {
    const value = this.varint64();
    if (value > max) throw new MalformedError(`a field is ${value}, over its limit of ${max}`);
    return Number(value);
  }

  /** The result shares the reader's memory, as do those of `prefixed` and `rest`. */
  take(length: number): Uint8Array {
    if (length > this.remaining) throw new MalformedError("the bytes end inside a field");
    this.#position += length;
    return this.#bytes.subarray(this.#position - length, this.#position);
  }

  prefixed(maxLength?: number): Uint8Array {
    return this.take(this.varint(maxLength));
  }

  /** Reads prefixed UTF-8. */
  text(maxLength?: number): string {
    return fromUtf8(this.prefixed(maxLength));
  }

  rest(): Uint8Array {
    return this.take(this.remaining);
  }
}

/** Writes what {@link Reader} reads. */
export class Writer {
  #bytes = new Uint8Array(64);
  #length = 0;

  get length(): number {
    return this.#length;
  }

  u8(value: number): this {
    this.#reserve(1);
    this.#bytes[this.#length++] = value;
    return this;
  }

  u16(value: number): this {
    return this.u8(value >>> 8).u8(value);
  }

  u32(value: number): this {
    return this.u16(value >>> 16).u16(value);
  }

  /** A negative value is written in two's complement. */
  u64(value: bigint): this {
    return this.u32(Number(BigInt.asUintN(32, value >> 32n))).u32(Number(BigInt.asUintN(32, value)));
  }

  varint(value: Integer): this {
    let rest = value;
    while (typeof rest === "bigint") {
      if (rest < 0x80) return this.u8(Number(rest));
      this.u8(Number(rest & 0x7fn) | 0x80);
      rest = toInteger(rest >> 7n);
    }
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) this.u8((rest % 0x80) | 0x80);
    return this.u8(rest);
  }

  append(bytes: Uint8Array): this {
    this.#reserve(bytes.length);
    this.#bytes.set(bytes, this.#length);
    this.#length += bytes.length;
    return this;
  }

  prefixed(bytes: Uint8Array): this {
    return this.varint(bytes.length).append(bytes);
  }

  /** Writes prefixed UTF-8. */
  text(text: string): this {
    return this.prefixed(toUtf8(text));
  }

  /** Returns a copy of what has been written. */
  bytes(): Uint8Array<ArrayBuffer> {
    return this.#bytes.slice(0, this.#length);
  }

  #reserve(extra: number): void {
    const needed = this.#length + extra;
    if (needed <= this.#bytes.length) return;
    const grown = new Uint8Array(Math.max(needed, 2 * this.#bytes.length));
    grown.set(this.#bytes);
    this.#bytes = grown;
  }
}

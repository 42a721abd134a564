import { type Integer, MalformedError, toInteger } from "../bytes.js";

/** The most bits that one load of four bytes holds, wherever in a byte they start. */
const wordBits = 24;

const cutShort = "the bits end inside a value";

const scratch = new DataView(new ArrayBuffer(8));

/** Reads the codes of docs/wire-replication.md. Each method throws {@link MalformedError} if the bits end too soon. */
export class BitReader {
  /** In bits. */
  position = 0;
  readonly #bytes: Uint8Array;
  readonly #end: number;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
    this.#end = 8 * bytes.length;
  }

  get remaining(): number {
    return this.#end - this.position;
  }

  /** Whether only the zeros that pad the last byte are left. */
  get done(): boolean {
    return this.remaining < 8 && this.#peek() === 0;
  }

  /** Returns at least the next {@link wordBits} bits, with zeros past the end. */
  #peek(): number {
    const bytes = this.#bytes;
    const at = this.position >>> 3;
    const word =
      (bytes[at] ?? 0) | ((bytes[at + 1] ?? 0) << 8) | ((bytes[at + 2] ?? 0) << 16) | ((bytes[at + 3] ?? 0) << 24);
    return word >> (this.position & 7);
  }

  skip(length: number): void {
    if (length > this.remaining) throw new MalformedError(cutShort);
    this.position += length;
  }

  align(): void {
    this.skip(this.remaining % 8);
  }

  bit(): boolean {
    const at = this.position;
    if (at >= this.#end) throw new MalformedError(cutShort);
    this.position = at + 1;
    return (((this.#bytes[at >>> 3] ?? 0) >> (at & 7)) & 1) === 1;
  }

  bits(length: number): number {
    if (length > wordBits) return this.bits(wordBits) + this.bits(length - wordBits) * 2 ** wordBits;
    const value = this.#peek() & ((1 << length) - 1);
    this.skip(length);
    return value;
  }

  count(limit = Number.MAX_SAFE_INTEGER): number {
    if (this.bit()) return 0;
    let zeros = 1;
    while (!this.bit()) zeros++;
    const high = zeros < wordBits ? 1 << zeros : 2 ** zeros;
    const value = high - 1 + this.bits(Math.min(zeros, 64));
    if (value > limit) throw new MalformedError(`a count is ${value}, over its limit of ${limit}`);
    return value;
  }

  varint(): Integer {
    let low = 0;
    let scale = 1;
    for (; scale < 2 ** 49; scale *= 128) {
      const group = this.bits(8);
      low += (group & 0x7f) * scale;
      if (group < 0x80) return low;
    }
    let value = BigInt(low);
    for (let shift = 49n; shift < 64n; shift += 7n) {
      const group = this.bits(8);
      value |= BigInt(group & 0x7f) << shift;
      if (group < 0x80 && value < 2n ** 64n) return toInteger(value);
    }
    throw new MalformedError("a varint has more than 64 bits");
  }

  /** Reads a varint that counts something. */
  natural(): number {
    const value = this.varint();
    if (typeof value === "bigint") throw new MalformedError(`${value} is out of range`);
    return value;
  }

  signed(): Integer {
    const value = this.varint();
    if (typeof value === "bigint") return toInteger((value >> 1n) ^ -(value & 1n));
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }

  float32(): number {
    scratch.setUint32(0, this.bits(32));
    return scratch.getFloat32(0);
  }

  float64(): number {
    scratch.setUint32(4, this.bits(32));
    scratch.setUint32(0, this.bits(32));
    return scratch.getFloat64(0);
  }

  /** Returns a copy of so many bits, padded to a byte. */
  take(length: number): Uint8Array {
    if (length > this.remaining) throw new MalformedError(cutShort);
    const bytes = new Uint8Array(Math.ceil(length / 8));
    for (let i = 0; i < bytes.length; i++) bytes[i] = this.bits(Math.min(8, length - 8 * i));
    return bytes;
  }

  /** Returns a copy of what has been read since a position. */
  since(start: number): Uint8Array {
    const length = this.position - start;
    this.position = start;
    return this.take(length);
  }

  blob(): Uint8Array {
    return this.take(8 * this.natural());
  }
}

/** Writes what {@link BitReader} reads. */
export class BitWriter {
  /** In bits. */
  length = 0;
  readonly #bytes: number[] = [];

  bit(value: boolean): void {
    this.bits(Number(value), 1);
  }

  /** The value must not be negative. */
  bits(value: number, length: number): void {
    let rest = value;
    for (let left = length; left > 0; ) {
      const used = this.length % 8;
      const size = Math.min(left, 8 - used);
      const started = used > 0 ? (this.#bytes.pop() ?? 0) : 0;
      this.#bytes.push(started | ((rest % (1 << size)) << used));
      rest = Math.floor(rest / (1 << size));
      left -= size;
      this.length += size;
    }
  }

  count(value: number): void {
    const zeros = (value + 1).toString(2).length - 1;
    this.bits(0, zeros);
    this.bit(true);
    this.bits(value + 1, zeros);
  }

  varint(value: Integer): void {
    let rest = BigInt(value);
    for (; rest >= 0x80n; rest >>= 7n) this.bits(Number(rest & 0x7fn) | 0x80, 8);
    this.bits(Number(rest), 8);
  }

  signed(value: Integer): void {
    const whole = BigInt(value);
    this.varint((whole << 1n) ^ (whole >> 63n));
  }

  float32(value: number): void {
    scratch.setFloat32(0, value);
    this.bits(scratch.getUint32(0), 32);
  }

  float64(value: number): void {
    scratch.setFloat64(0, value);
    this.bits(scratch.getUint32(4), 32);
    this.bits(scratch.getUint32(0), 32);
  }

  /** Writes the first so many bits of bytes, or else all. */
  append(bytes: Uint8Array, length = 8 * bytes.length): void {
    for (const [i, byte] of bytes.entries()) this.bits(byte, Math.min(8, length - 8 * i));
  }

  blob(bytes: Uint8Array): void {
    this.varint(bytes.length);
    this.append(bytes);
  }

  /** Returns a copy of what has been written, padded to a byte. */
  bytes(): Uint8Array {
    return Uint8Array.from(this.#bytes);
  }
}

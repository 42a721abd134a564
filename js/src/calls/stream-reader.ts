import { type Integer, MalformedError } from "../bytes.js";
import { Condition } from "../condition.js";
import { CallError, Code, messageOf } from "../errors.js";
import { maxMessageSize } from "../frames/frame.js";
import type { Value } from "../values/value.js";
import type { Line } from "./line.js";
import { Control, control } from "./messages.js";

export const initialLimit = 65_536;
/** How many bytes may wait to be read. */
const window = 128 << 10;

/** Puts a stream's bytes in order, reads its items, and gives the writer credit. */
export class StreamReader {
  readonly #line: Line;
  readonly #id: Integer;
  readonly #direction: "result" | "argument";
  readonly #changed = new Condition();
  // The byte at an offset is kept at that offset modulo the window, with a mark beside it.
  readonly #ring = new Uint8Array(window);
  readonly #present = new Uint8Array(window);
  #consumed = 0;
  /** The offset after the furthest byte that has come. */
  #reach = 0;
  #limit = initialLimit;
  #end: { readonly length: number; readonly error: Error | undefined } | undefined;
  #cut: { readonly error: unknown; readonly atOnce: boolean } | undefined;

  constructor(line: Line, id: Integer, direction: "result" | "argument") {
    this.#line = line;
    this.#id = id;
    this.#direction = direction;
  }

  receiveData(offset: number, bytes: Uint8Array): void {
    this.#reach = Math.max(this.#reach, offset + bytes.length);
    if (this.#reach > Math.min(this.#limit, this.#end?.length ?? this.#limit)) {
      throw new MalformedError("a stream's bytes are past its limit or its length");
    }
    bytes.forEach((byte, i) => {
      const slot = (offset + i) % window;
      if (offset < this.#consumed || this.#present[slot]) throw new MalformedError("a stream's bytes came twice");
      this.#ring[slot] = byte;
      this.#present[slot] = 1;
    });
    this.#changed.notify();
  }

  /** The error, if any, is thrown after the last whole item. */
  receiveEnd(length: number, error: Error | undefined): void {
    if (this.#end || length < this.#reach) throw new MalformedError("a stream ends twice, or before its bytes");
    this.#end = { length, error };
    this.#changed.notify();
  }

  /** Says that nothing more will come. Unless `atOnce`, the items that have come are still read. */
  cut(error: unknown, atOnce: boolean): void {
    this.#cut ??= { error, atOnce };
    this.#changed.notify();
  }

  async *items(): AsyncGenerator<Value, void, undefined> {
    while (await this.#hasMore()) {
      const length = await this.#readLength();
      const release = this.#line.reserve(length);
      const item = await this.#read(length).finally(release);
      let value: Value;
      try {
        value = this.#line.decode(item);
      } catch (error) {
        throw this.#badItem(messageOf(error));
      }
      yield value;
    }
  }

  /** Waits for a byte. It returns false if the stream is complete, and throws if it has ended in another way. */
  async #hasMore(): Promise<boolean> {
    const hasByte = () => this.#present[this.#consumed % window] === 1;
    const atEnd = () => this.#consumed === this.#end?.length;
    await this.#changed.until(() => hasByte() || atEnd() || this.#cut !== undefined);
    if (this.#cut?.atOnce) throw this.#cut.error;
    if (hasByte()) return true;
    if (!atEnd()) throw this.#cut?.error;
    if (this.#end?.error) throw this.#end.error;
    return false;
  }

  async #readLength(): Promise<number> {
    let length = 0;
    for (let scale = 1; scale <= maxMessageSize && length <= maxMessageSize; scale *= 128) {
      const [byte = 0] = await this.#read(1);
      length += (byte & 0x7f) * scale;
      if (byte < 0x80 && length <= maxMessageSize) return length;
    }
    throw this.#badItem(`an item has more than ${maxMessageSize} bytes`);
  }

  async #read(length: number): Promise<Uint8Array> {
    const bytes = new Uint8Array(length);
    for (let filled = 0; filled < length; ) {
      if (!(await this.#hasMore())) throw this.#badItem("the stream ends inside an item");
      for (let slot = this.#consumed % window; filled < length && this.#present[slot]; slot = (slot + 1) % window) {
        bytes[filled++] = this.#ring[slot] ?? 0;
        this.#present[slot] = 0;
        this.#consumed++;
      }
      this.#giveCredit();
    }
    return bytes;
  }

  #giveCredit(): void {
    if (this.#end || this.#cut || this.#consumed < initialLimit / 2) return;
    if (this.#consumed + window - this.#limit < window / 4) return;
    this.#limit = this.#consumed + window;
    const kind = this.#direction === "result" ? Control.resultCredit : Control.argumentCredit;
    this.#line.sendControl(control(kind, this.#id).varint(this.#limit));
  }

  #badItem(text: string): CallError {
    return new CallError(this.#direction === "result" ? Code.BadResult : Code.BadArguments, text);
  }
}

import { type Integer, Writer } from "../bytes.js";
import type { Line } from "./line.js";
import { control } from "./messages.js";
import { initialLimit } from "./stream-reader.js";

/** The most of a stream in one message. With its fields, that fits the smallest message limit. */
const maxData = 2000;
/** Data shares a queue with replies, so it waits while that holds this much. */
const maxQueued = 32 << 10;

export function isStream(value: unknown): value is AsyncIterable<unknown> {
  return typeof value === "object" && value !== null && Symbol.asyncIterator in value;
}

/** Sends a stream's items, as fast as its reader's credit allows. */
export class StreamWriter {
  /** How many bytes have been sent. */
  length = 0;
  readonly #line: Line;
  readonly #id: Integer;
  readonly #dataKind: number;
  #limit = initialLimit;
  #stopped = false;

  constructor(line: Line, id: Integer, dataKind: number) {
    this.#line = line;
    this.#id = id;
    this.#dataKind = dataKind;
  }

  receiveCredit(limit: number): void {
    this.#limit = Math.max(this.#limit, limit);
    this.#line.pipe.progress.notify();
  }

  stop(): void {
    this.#stopped = true;
    this.#line.pipe.progress.notify();
  }

  /** Reports whether all was sent before {@link stop}. It throws what the source throws. */
  async sendAll(items: AsyncIterable<unknown>): Promise<boolean> {
    for await (const item of items) {
      await this.#send(new Writer().prefixed(this.#line.encode(item)).bytes());
      if (this.#stopped) break;
    }
    return !this.#stopped;
  }

  async #send(bytes: Uint8Array): Promise<void> {
    const hasRoom = () => this.length < this.#limit && this.#line.queuedControl < maxQueued;
    for (let rest = bytes; rest.length > 0; ) {
      await this.#line.pipe.progress.until(() => this.#stopped || hasRoom());
      if (this.#stopped) return;
      const piece = rest.subarray(0, Math.min(maxData, this.#limit - this.length));
      this.#line.sendControl(control(this.#dataKind, this.#id).varint(this.length).append(piece));
      this.length += piece.length;
      rest = rest.subarray(piece.length);
    }
  }
}

import { Writer } from "../bytes.js";
import { after, compare, creditFrame, fragmentFrame, type Message, writePosition } from "./frame.js";

/** Builds one bundle. Each method adds a frame only if it fits. */
export class Bundle {
  readonly #writer = new Writer();
  readonly #capacity: number;
  /** The last message of the run that is still open. */
  #previous: Message | undefined;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  addCredit(channel: number, total: number): boolean {
    return this.#add(this.#frame(creditFrame, channel).varint(total), undefined);
  }

  addMessage(message: Message): boolean {
    let frame = new Writer();
    if (!this.#continuesRun(message)) {
      frame = this.#frame(message.kind, message.channel);
      writePosition(frame, message);
    }
    return this.#add(frame.varint(message.data.length + 1).append(message.data), message);
  }

  /** Adds as much of a message as fits, from an offset, and returns how many bytes that is. */
  addFragment(message: Message, id: number, offset: number): number {
    const frame = this.#frame(fragmentFrame, message.channel).u8(message.kind).varint(id);
    writePosition(frame, message);
    frame.varint(message.data.length).varint(offset);
    const lengthPrefix = 2;
    const room = this.#capacity - this.#writer.length - frame.length - lengthPrefix;
    if (room <= 0) return 0;
    const piece = message.data.subarray(offset, offset + room);
    this.#add(frame.prefixed(piece), undefined);
    return piece.length;
  }

  /** Returns undefined if nothing was added. */
  bytes(): Uint8Array | undefined {
    return this.#writer.length > 0 ? this.#writer.bytes() : undefined;
  }

  #continuesRun({ kind, channel, position }: Message): boolean {
    const previous = this.#previous;
    if (previous?.kind !== kind || previous.channel !== channel) return false;
    return compare(after(previous.position, kind), position) === 0;
  }

  /** Starts a frame, after the zero that ends an open run. */
  #frame(kind: number, channel: number): Writer {
    const frame = new Writer();
    if (this.#previous) frame.u8(0);
    return frame.u8((kind << 5) | channel);
  }

  #add(frame: Writer, message: Message | undefined): boolean {
    if (this.#writer.length + frame.length > this.#capacity) return false;
    this.#writer.append(frame.bytes());
    this.#previous = message;
    return true;
  }
}

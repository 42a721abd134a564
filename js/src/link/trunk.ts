import { copyOf, MalformedError, noBytes, Reader, Writer } from "../bytes.js";
import type { Socket } from "../carriers/socket.js";
import { within } from "../condition.js";
import { CloseCode, ConnectionError } from "../errors.js";
import { maxMessageSize } from "../frames/frame.js";
import { maxBundle } from "./envelope.js";
import { Link, type LinkUser } from "./link.js";
import { encodeGoodbye, Notice, parseGoodbye, parseWelcome } from "./notices.js";
import { Pipe, type PipeOwner } from "./pipe.js";

/** The first bytes of the bundles in docs/wire-rooms.md. */
const Share = { open: 0xa1, notice: 0xa2, frames: 0xb0, last: 0xbf };
/** The number under which the dialled connection stands among its shares. */
const dialled = -1;
const maxOwnShares = 256;
const maxQueuedNotices = 1024;
/** How long closing waits for what is queued to arrive. */
const drainTime = 5000;

/** A dialled connection, and the shares that travel in it. Each is a pipe, and they take turns at the link. */
export class Trunk implements LinkUser, PipeOwner {
  readonly link: Link;
  readonly main = new Pipe(this);
  maxMessageSize = maxMessageSize;
  /** In the order of their turns. */
  readonly #pipes = new Map([[dialled, this.main]]);
  /** The shares' Opens and Notices that wait for the link. */
  readonly #notices: Uint8Array[] = [];
  readonly #closing = new Map<Pipe, Promise<void>>();
  #nextNumber = 0;

  constructor(socket: Socket) {
    this.link = new Link(socket, this);
  }

  /** Asks the host for a share. Its answer is the pipe's {@link Pipe.acceptance}. */
  openShare(request: Uint8Array): Pipe {
    if (this.main.cause) throw this.main.cause;
    if (this.#pipes.size > maxOwnShares) {
      throw new ConnectionError(CloseCode.OverLimit, `at most ${maxOwnShares} rooms can be open`);
    }
    const pipe = new Pipe(this);
    this.#pipes.set(this.#nextNumber, pipe);
    this.#queueNotice(Share.open, this.#nextNumber, request);
    this.#nextNumber += 2;
    return pipe;
  }

  /** Waits until the host has heard the goodbye of each share that is closing. */
  async sharesClosed(): Promise<void> {
    await Promise.all(this.#closing.values());
  }

  wake(): void {
    this.link.wake();
  }

  closePipe(pipe: Pipe, cause: ConnectionError, orderly: boolean): Promise<void> {
    if (pipe.cause) return this.#closing.get(pipe) ?? Promise.resolve();
    const closing = pipe === this.main ? this.#closeAll(cause, orderly) : this.#closeShare(pipe, cause, orderly);
    this.#closing.set(pipe, closing);
    return closing.finally(() => this.#closing.delete(pipe));
  }

  receiveNotice(kind: number, fields: Reader): void {
    if (kind !== Notice.welcome || this.main.reply) return;
    this.maxMessageSize = parseWelcome(fields);
    this.main.accept(noBytes);
  }

  receiveBundle(bundle: Uint8Array, reliable: boolean): void {
    const reader = new Reader(bundle);
    const first = reader.u8();
    if (first < Share.open || first > Share.last) {
      this.main.receive(bundle, reliable);
      return;
    }
    const number = reader.varint();
    if (first >= Share.frames) this.#pipes.get(number * 16 + (first & 0x0f))?.receive(reader.rest(), reliable);
    else if (!reliable) throw new MalformedError("a share's notice is in the wrong lane");
    else if (first === Share.notice) this.#receiveShareNotice(number, reader);
    else if (first === Share.open) this.#refuseShare(number);
  }

  nextBundle(reliable: boolean): Uint8Array | undefined {
    if (reliable && this.#notices.length > 0) return this.#notices.shift();
    for (const [number, pipe] of this.#pipes) {
      const prefix = prefixOf(number);
      const capacity = maxBundle - prefix.length;
      const frames = reliable ? pipe.sender.nextReliable(capacity) : pipe.sender.nextUnreliable(capacity);
      if (!frames) continue;
      this.#pipes.delete(number);
      this.#pipes.set(number, pipe);
      pipe.progress.notify();
      return prefix.append(frames).bytes();
    }
    return undefined;
  }

  dropUnreliable(): void {
    for (const pipe of this.#pipes.values()) pipe.sender.dropUnreliable();
  }

  ended(cause: ConnectionError): void {
    const pipes = [...this.#pipes.values()];
    this.#pipes.clear();
    for (const pipe of pipes) pipe.end(cause);
  }

  #receiveShareNotice(number: number, fields: Reader): void {
    const pipe = this.#pipes.get(number);
    const kind = fields.u8();
    if (kind === Notice.reply) pipe?.accept(copyOf(fields.rest()));
    if (kind !== Notice.goodbye) return;
    const cause = parseGoodbye(fields);
    this.#pipes.delete(number);
    pipe?.end(cause);
  }

  #refuseShare(number: number): void {
    if (number % 2 === 0) throw new MalformedError("the server opened a share with a number of the client's");
    if (this.#notices.length >= maxQueuedNotices) throw new ConnectionError(CloseCode.OverLimit, "too many shares");
    this.#queueNotice(Share.notice, number, encodeGoodbye(new ConnectionError(CloseCode.NotAccepting)));
  }

  #queueNotice(first: number, number: number, rest: Uint8Array): void {
    this.#notices.push(new Writer().u8(first).varint(number).append(rest).bytes());
    this.wake();
  }

  async #closeAll(cause: ConnectionError, orderly: boolean): Promise<void> {
    const pipes = [...this.#pipes.values()];
    this.main.end(cause);
    for (const pipe of pipes) pipe.end(cause);
    if (orderly) await this.#drain(pipes);
    await this.link.close(cause);
  }

  async #closeShare(pipe: Pipe, cause: ConnectionError, orderly: boolean): Promise<void> {
    pipe.end(cause);
    // Even in a hurry, the Goodbye must not overtake the Open.
    await this.#drain(orderly ? [pipe] : []);
    for (const [number, other] of this.#pipes) {
      if (other !== pipe) continue;
      this.#pipes.delete(number);
      this.#queueNotice(Share.notice, number, encodeGoodbye(cause));
    }
    await this.#drain([]);
  }

  /** Waits, for a bounded time, until the shares' notices and what these pipes have queued have arrived. */
  #drain(pipes: readonly Pipe[]): Promise<void> {
    const isOpen = (pipe: Pipe) => [...this.#pipes.values()].includes(pipe);
    const allSent = () => this.#notices.length === 0 && pipes.every((pipe) => pipe.sender.idle || !isOpen(pipe));
    const sent = this.link.progress.until(() => allSent() || this.link.cause !== undefined);
    const arrived = sent.then(() => this.link.confirmation());
    return within(arrived, drainTime, () => undefined);
  }
}

/** Returns what goes before the frames of the pipe with this number. */
function prefixOf(number: number): Writer {
  const prefix = new Writer();
  return number === dialled ? prefix : prefix.u8(Share.frames | (number & 0x0f)).varint(number >> 4);
}

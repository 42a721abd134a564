import { Condition } from "../condition.js";
import { type ConnectionError, causeOf } from "../errors.js";
import type { Kind, Message } from "../frames/frame.js";
import { Receiver } from "../frames/receiver.js";
import { Sender } from "../frames/sender.js";

/** The layer above a {@link Pipe}. */
export interface PipeUser {
  /** {@link Pipe.release} must follow. If it throws, the pipe ends. */
  receive(message: Message): void;
  /** Is called once, last. */
  ended(cause: ConnectionError): void;
}

/** What carries a pipe. */
export interface PipeOwner {
  readonly maxMessageSize: number;
  /** There may be something new to send. */
  wake(): void;
  /** Ends the pipe, and tells the other end. If `orderly`, what is queued is delivered first. */
  closePipe(pipe: Pipe, cause: ConnectionError, orderly: boolean): Promise<void>;
}

/** The messages of one connection, dialled or to a room. It keeps those that come until it has a user. */
export class Pipe {
  readonly sender = new Sender();
  /** Is notified when messages have left the queue, when the pipe is accepted, and when it ends. */
  readonly progress = new Condition();
  /** What the other end said as it accepted the pipe. */
  reply: Uint8Array | undefined;
  cause: ConnectionError | undefined;
  /** Whether this end has closed the pipe, and so wants no more of what had come. */
  closedHere = false;
  readonly #owner: PipeOwner;
  readonly #receiver: Receiver;
  #user: PipeUser | undefined;
  #kept: Message[] = [];

  constructor(owner: PipeOwner) {
    this.#owner = owner;
    this.#receiver = new Receiver({
      deliver: (message) => this.#deliver(message),
      credit: (channel, total) => this.sender.credit(channel, total),
      grant: (channel, total) => {
        this.sender.grant(channel, total);
        owner.wake();
      },
    });
  }

  get maxMessageSize(): number {
    return this.#owner.maxMessageSize;
  }

  /** Resolves to the other end's reply, or rejects with its refusal. */
  async acceptance(): Promise<Uint8Array> {
    await this.progress.until(() => this.reply !== undefined || this.cause !== undefined);
    if (!this.reply) throw this.cause;
    return this.reply;
  }

  start(user: PipeUser): void {
    for (const message of this.#kept) {
      if (this.closedHere) break;
      try {
        user.receive(message);
      } catch (error) {
        this.abort(causeOf(error));
      }
    }
    this.#kept = [];
    this.#user = user;
    if (this.cause) user.ended(this.cause);
  }

  /** Queues a message, unless the pipe has ended. */
  send(kind: Kind, channel: number, data: Uint8Array): void {
    if (this.cause) return;
    this.sender.enqueue(kind, channel, data);
    this.#owner.wake();
  }

  release(message: Message): void {
    this.#receiver.release(message);
  }

  close(cause: ConnectionError): Promise<void> {
    this.closedHere = true;
    return this.#owner.closePipe(this, cause, true);
  }

  abort(cause: ConnectionError): void {
    this.closedHere = true;
    void this.#owner.closePipe(this, cause, false);
  }

  /** For the owner: takes frames from the other end. */
  receive(frames: Uint8Array, reliable: boolean): void {
    try {
      this.#receiver.receive(frames, reliable);
    } catch (error) {
      this.abort(causeOf(error));
    }
  }

  /** For the owner: the other end has accepted the pipe. */
  accept(reply: Uint8Array): void {
    this.reply ??= reply;
    this.progress.notify();
  }

  /** For the owner: nothing more is delivered or queued. */
  end(cause: ConnectionError): void {
    if (this.cause) return;
    this.cause = cause;
    this.#user?.ended(cause);
    this.progress.notify();
  }

  #deliver(message: Message): void {
    if (this.cause) this.release(message);
    else if (this.#user) this.#user.receive(message);
    else this.#kept.push(message);
  }
}

import type { Writer } from "../bytes.js";
import { CallError, CloseCode, Code, ConnectionError } from "../errors.js";
import { Kind } from "../frames/frame.js";
import type { Pipe } from "../link/pipe.js";
import { decode } from "../values/decode.js";
import { encode } from "../values/encode.js";
import type { Objects, Value } from "../values/value.js";

/** With this much in the queue of control messages, the other end asks for more than it reads. */
const maxQueuedControl = 32 << 20;
/** The memory for the arguments of handlers that have not finished, and for streams' unfinished items. */
const maxInUse = 128 << 20;

/** What both directions of a connection's calls share: the pipe, a budget, and the objects that values refer to. */
export class Line {
  readonly pipe: Pipe;
  objects: Objects | undefined;
  /** Is aborted when the connection ends. Its signal is that of every one-way call. */
  readonly connected = new AbortController();
  /** The signals that handlers were given. A request that is made with one is nested. */
  readonly handlerSignals = new WeakSet([this.connected.signal]);
  #inUse = 0;

  constructor(pipe: Pipe) {
    this.pipe = pipe;
  }

  get queuedControl(): number {
    return this.pipe.sender.queued(Kind.control, 0);
  }

  sendControl(message: Writer): void {
    if (this.queuedControl > maxQueuedControl) {
      this.pipe.abort(new ConnectionError(CloseCode.TooSlow, "the server does not read its answers"));
    }
    this.pipe.send(Kind.control, 0, message.bytes());
  }

  /** Takes memory from the budget, and returns the function that gives it back. It throws Busy if there is none. */
  reserve(bytes: number): () => void {
    if (this.#inUse + bytes > maxInUse) throw new CallError(Code.Busy, "too much memory is in use");
    this.#inUse += bytes;
    return () => {
      this.#inUse -= bytes;
    };
  }

  encode(value: unknown): Uint8Array {
    return encode(value, this.objects);
  }

  decode(bytes: Uint8Array): Value {
    return decode(bytes, this.objects);
  }
}

import { type Integer, MalformedError, type Reader } from "../bytes.js";
import { CallError, Code, type ConnectionError } from "../errors.js";
import { Kind, type Message } from "../frames/frame.js";
import { Queue } from "../queue.js";
import { encodeFailure } from "./answers.js";
import type { RawHandler } from "./endpoint.js";
import { failureOf, Handlers } from "./handlers.js";
import type { Line } from "./line.js";
import { type Call, Control, control, parseCall } from "./messages.js";
import { ReceivedNames } from "./names.js";
import { Served } from "./served.js";

// The limits on the requests that run at once, and on their arguments' bytes.
const maxRunning = 256;
const maxRunningBytes = 16 << 20;
const rememberedCancels = 2048;
/** With this much in the queue of control messages, the failures of one-way calls go unreported. */
const maxQueuedForFailures = 1 << 20;

/** A call that has not begun. It is parsed again when it does, so that it holds only the memory that was counted. */
interface Waiting {
  readonly message: Message;
  readonly name: string | undefined;
  readonly arrivedAt: number;
}

/** The calls that the other end makes. */
export class Incoming {
  readonly handlers = new Handlers();
  readonly #line: Line;
  readonly #names: ReceivedNames;
  /** A channel has a queue while one of its calls runs. */
  readonly #channels = new Map<number, Queue<Waiting>>();
  readonly #running = new Map<Integer, Served>();
  readonly #cancelled = new Set<Integer>();
  #runningBytes = 0;

  constructor(line: Line) {
    this.#line = line;
    this.#names = new ReceivedNames((index) => line.sendControl(control(Control.bound, index)));
  }

  receiveCall(message: Message): void {
    const call = parseCall(message.data);
    const nested = message.kind === Kind.control;
    if (nested && !call.request) throw new MalformedError("a one-way call came as a control message");
    if (call.request && this.#running.has(call.request.id)) throw new MalformedError("a request's ID is in use");
    const waiting = { message, name: this.#names.resolve(call), arrivedAt: performance.now() };
    const queue = nested ? undefined : this.#channels.get(message.channel);
    if (queue) {
      queue.push(waiting);
      return;
    }
    const unfinished = this.#start(waiting, call);
    if (unfinished) void this.#runChannel(message.channel, unfinished);
  }

  receiveCancel(fields: Reader): void {
    const id = fields.varint64();
    const served = this.#running.get(id);
    if (served) {
      served.cancel(fields.rest()[0] === 1);
      return;
    }
    this.#cancelled.add(id);
    const [oldest = id] = this.#cancelled;
    if (this.#cancelled.size > rememberedCancels) this.#cancelled.delete(oldest);
  }

  receiveStream(kind: number, fields: Reader): void {
    this.#running.get(fields.varint64())?.receiveStream(kind, fields);
  }

  end(cause: ConnectionError): void {
    this.#line.connected.abort(cause);
    for (const served of this.#running.values()) served.stop(new CallError(Code.HandlerFailed, cause.message));
  }

  /** Holds a channel's calls back behind an asynchronous handler, and then runs them in turn. */
  async #runChannel(channel: number, first: Promise<void>): Promise<void> {
    const queue = new Queue<Waiting>();
    this.#channels.set(channel, queue);
    await first;
    for (let next = queue.shift(); next && !this.#line.pipe.closedHere; next = queue.shift()) {
      const unfinished = this.#start(next, parseCall(next.message.data));
      if (unfinished) await unfinished;
    }
    this.#channels.delete(channel);
  }

  /** Returns a promise if the calls behind this one must wait for it. */
  #start({ message, name, arrivedAt }: Waiting, call: Call): Promise<void> | undefined {
    const release = () => this.#line.pipe.release(message);
    const fail = (error: unknown) => this.#refuse(call, name ?? `#${call.index}`, failureOf(error));
    try {
      if (name === undefined) throw new CallError(Code.FunctionIndexOutOfRange);
      const result = this.#run(this.handlers.find(name), name, call, arrivedAt);
      if (result instanceof Promise) return result.catch(fail).then(release);
    } catch (error) {
      fail(error);
    }
    release();
    return undefined;
  }

  /** Returns what a one-way call's handler does. A request goes on by itself. */
  #run(handler: RawHandler, name: string, { request, args, object, headers }: Call, arrivedAt: number): unknown {
    const about = { function: name, object, headers };
    if (!request) return handler(args, { ...about, signal: this.#line.connected.signal });
    if (this.#cancelled.delete(request.id) || this.#line.pipe.cause) return undefined;
    const timeLeft = request.timeout - (performance.now() - arrivedAt);
    if (timeLeft <= 0) throw new CallError(Code.DeadlineExceeded);
    const isFull = this.#running.size >= maxRunning || this.#runningBytes + args.length > maxRunningBytes;
    if (isFull || this.#running.has(request.id)) throw new CallError(Code.Busy);

    const served = new Served(this.#line, request, timeLeft);
    this.#running.set(request.id, served);
    this.#runningBytes += args.length;
    void served.run(handler, args, about).then(() => {
      this.#running.delete(request.id);
      this.#runningBytes -= args.length;
    });
    return undefined;
  }

  /** Answers a one-way call that has failed, or a request that has not started. */
  #refuse({ request }: Call, name: string, error: CallError): void {
    if (!request && this.#line.queuedControl > maxQueuedForFailures) return;
    this.#line.sendControl(encodeFailure(request?.id ?? 0, name, error, request !== undefined, this.#line.objects));
  }
}

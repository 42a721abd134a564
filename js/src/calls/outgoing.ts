import type { Integer, Reader } from "../bytes.js";
import { longestWait } from "../condition.js";
import { CallError, Code, ConnectionError } from "../errors.js";
import { channelCount, Kind } from "../frames/frame.js";
import { checkID } from "../values/encode.js";
import { type ID, Ref } from "../values/value.js";
import type { Answer } from "./answers.js";
import type { CallOptions } from "./endpoint.js";
import type { Line } from "./line.js";
import { type Call, encodeCall, Streams } from "./messages.js";
import { SentNames } from "./names.js";
import { Request } from "./request.js";
import { isStream } from "./stream-writer.js";

const defaultTimeout = 30_000;
/** With this much waiting on its channel, a reliable call is refused. */
const maxQueued = 8 << 20;
/** A notice of closing has an entry for each lane: one for nested requests, and then the channels. */
const laneCount = 1 + channelCount;

/** The calls that this end makes. */
export class Outgoing {
  readonly names = new SentNames();
  readonly #line: Line;
  readonly #requests = new Map<Integer, { readonly request: Request; readonly lane: number }>();
  /** By lane: the highest ID that the other end may have started, once it has said that it is closing. */
  #mayHaveRun: number[] | undefined;
  #lastID = 0;

  constructor(line: Line) {
    this.#line = line;
  }

  send(name: string, args: readonly unknown[], options: CallOptions, signal: boolean): void {
    const { reliability = "reliableOrdered" } = options;
    const kind: Kind | undefined = Object.hasOwn(Kind, reliability) ? Kind[reliability] : undefined;
    if (kind === undefined || kind >= Kind.control) throw new RangeError(`${reliability} is not a reliability`);
    if (args.some(isStream)) throw new TypeError("a one-way call cannot have a stream: use invoke or stream");
    this.#transmit(name, args, kind, options, { signal });
  }

  request(name: string, args: readonly unknown[], options: CallOptions, resultIsStream: boolean): Request {
    const { signal, onHeaders } = options;
    signal?.throwIfAborted();
    const [source, ...others] = args.filter(isStream);
    if (others.length > 0) throw new TypeError("only one argument can be a stream");
    let streams = (resultIsStream ? Streams.result : 0) | (source ? Streams.argument : 0);
    if (streams !== 0 && options.timeout === undefined) streams |= Streams.openEnded;
    const timeout = Math.min(Math.ceil(options.timeout ?? defaultTimeout), longestWait);
    if (!(timeout > 0)) throw refusal(Code.DeadlineExceeded, `the timeout is ${timeout}`, name);

    const id = ++this.#lastID;
    const nested = signal !== undefined && this.#line.handlerSignals.has(signal);
    const values = args.filter((arg) => !isStream(arg));
    this.#transmit(name, values, nested ? Kind.control : Kind.reliableOrdered, options, {
      request: { id, timeout, streams },
    });
    const forget = () => this.#requests.delete(id);
    const request = new Request(this.#line, { id, name, timeout, streams, signal, onHeaders, source, forget });
    this.#requests.set(id, { request, lane: nested ? 0 : 1 + (options.channel ?? 0) });
    return request;
  }

  receiveAnswer(answer: Answer): void {
    this.#requests.get(answer.id)?.request.receiveAnswer(answer);
  }

  receiveStream(kind: number, fields: Reader): void {
    this.#requests.get(fields.varint64())?.request.receiveStream(kind, fields);
  }

  receiveClosing(fields: Reader): void {
    this.#mayHaveRun = Array.from({ length: laneCount }, (_, lane) => {
      const highest = fields.remaining > 0 ? Number(fields.varint64()) : 0;
      return Math.min(highest, this.#mayHaveRun?.[lane] ?? highest);
    });
  }

  end(cause: ConnectionError): void {
    for (const [id, { request, lane }] of this.#requests) {
      const highest = this.#mayHaveRun?.[lane] ?? id;
      request.settle(id > highest ? asNotRun(cause) : cause);
    }
  }

  #transmit(
    name: string,
    args: readonly unknown[],
    kind: Kind,
    options: CallOptions,
    form: Pick<Call, "request" | "signal">,
  ): void {
    const { pipe } = this.#line;
    if (pipe.cause) throw asNotRun(pipe.cause);
    const channel = kind === Kind.control ? 0 : checkChannel(options.channel ?? 0);
    if (pipe.sender.queued(kind, channel) > maxQueued) throw refusal(Code.Busy, "the send queue is full", name);
    const message = encodeCall({
      ...form,
      ...this.names.fields(name, kind, channel),
      object: this.#idOf(options.object, name),
      headers: new Map(Object.entries(options.headers ?? {})),
      args: this.#line.encode(args),
    });
    if (message.length > pipe.maxMessageSize) {
      throw new RangeError(`the call of ${name} has ${message.length} bytes; the limit is ${pipe.maxMessageSize}`);
    }
    pipe.send(kind, channel, message);
    this.names.sent(name, kind, channel);
  }

  #idOf(object: CallOptions["object"], name: string): ID | undefined {
    if (object === undefined) return undefined;
    if (typeof object !== "object") return checkID(object);
    const id = object instanceof Ref ? object.id : object && this.#line.objects?.idOf(object);
    if (id === undefined || id === null) {
      throw refusal(Code.ObjectDoesNotExist, "the object is not networked, or has gone", name);
    }
    return checkID(id);
  }
}

/** Returns the error of a call that this end does not send. */
export function refusal(code: number, text: string, name: string): CallError {
  return new CallError(code, text, { function: name, notRun: true });
}

function asNotRun(cause: ConnectionError): ConnectionError {
  return new ConnectionError(cause.code, cause.reason, { cause, notRun: true });
}

function checkChannel(channel: number): number {
  if (Number.isInteger(channel) && channel >= 0 && channel < channelCount) return channel;
  throw new RangeError(`the channel is ${channel}; want 0 to ${channelCount - 1}`);
}

import { fromUtf8, type Integer, noBytes, type Reader, type Writer } from "../bytes.js";
import { longestWait } from "../condition.js";
import { CallError, Code, messageOf } from "../errors.js";
import { encodeFailure } from "./answers.js";
import type { Caller, RawHandler } from "./endpoint.js";
import { failureOf } from "./handlers.js";
import type { Line } from "./line.js";
import { type Call, Control, control, Streams } from "./messages.js";
import { StreamReader } from "./stream-reader.js";
import { isStream, StreamWriter } from "./stream-writer.js";

/** A request from the other end, while its handler runs. */
export class Served {
  readonly #line: Line;
  readonly #id: Integer;
  readonly #streams: number;
  readonly #controller = new AbortController();
  readonly #reader: StreamReader | undefined;
  readonly #writer: StreamWriter | undefined;
  readonly #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(line: Line, { id, streams }: NonNullable<Call["request"]>, timeLeft: number) {
    this.#line = line;
    this.#id = id;
    this.#streams = streams;
    if (streams & Streams.argument) this.#reader = new StreamReader(line, id, "argument");
    if (streams & Streams.result) this.#writer = new StreamWriter(line, id, Control.resultData);
    if (!(streams & Streams.openEnded))
      this.#timer = setTimeout(() => this.cancel(true), Math.min(timeLeft, longestWait));
    line.handlerSignals.add(this.#controller.signal);
  }

  /** Runs the handler, and answers. */
  async run(handler: RawHandler, args: Uint8Array, about: Omit<Caller, "signal">): Promise<void> {
    const { signal } = this.#controller;
    if (this.#streams !== 0) this.#line.sendControl(control(Control.begin, this.#id));
    let answer: Writer;
    try {
      answer = await this.#reply(await handler(args, { ...about, signal }, this.#reader?.items()));
    } catch (error) {
      const failure = failureOf(signal.aborted ? signal.reason : error);
      answer = encodeFailure(this.#id, about.function, failure, false, this.#line.objects);
    }
    if (this.#writer) answer = control(Control.resultEnd, this.#id).varint(this.#writer.length).append(answer.bytes());
    this.#line.sendControl(answer);
    this.stop(new CallError(Code.HandlerFailed, "the request has been answered"));
  }

  cancel(expired: boolean): void {
    this.stop(expired ? new CallError(Code.DeadlineExceeded) : new CallError(Code.HandlerFailed, "cancelled"));
  }

  stop(reason: CallError): void {
    clearTimeout(this.#timer);
    this.#reader?.cut(reason, true);
    this.#writer?.stop();
    this.#controller.abort(reason);
  }

  /** Takes what follows the ID in one of a stream's messages. */
  receiveStream(kind: number, fields: Reader): void {
    if (kind === Control.resultCredit) this.#writer?.receiveCredit(fields.varint());
    if (kind === Control.argumentData) this.#reader?.receiveData(fields.varint(), fields.rest());
    if (kind !== Control.argumentEnd) return;
    const length = fields.varint();
    const text = fromUtf8(fields.rest());
    this.#reader?.receiveEnd(length, text ? new CallError(Code.HandlerFailed, text) : undefined);
  }

  async #reply(result: unknown): Promise<Writer> {
    const reply = control(Control.reply, this.#id);
    if (!isStream(result)) {
      if (this.#writer) throw new CallError(Code.BadArguments, "the function's result is not a stream");
      return reply.append(this.#encodeResult(result, this.#line.pipe.maxMessageSize - reply.length));
    }
    if (!this.#writer) throw new CallError(Code.BadArguments, "the function's result is a stream");
    if (!(await this.#writer.sendAll(result))) throw this.#controller.signal.reason;
    return reply;
  }

  #encodeResult(result: unknown, limit: number): Uint8Array {
    let bytes: Uint8Array;
    try {
      bytes = result === undefined ? noBytes : this.#line.encode(result);
    } catch (error) {
      throw new CallError(Code.BadResult, messageOf(error));
    }
    if (bytes.length > limit)
      throw new CallError(Code.BadResult, `it has ${bytes.length} bytes; the limit is ${limit}`);
    return bytes;
  }
}

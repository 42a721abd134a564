import { MalformedError, type Reader, shorten } from "../bytes.js";
import { CallError, Code, messageOf } from "../errors.js";
import { guarded } from "../events.js";
import type { Value } from "../values/value.js";
import { type Answer, parseAnswer } from "./answers.js";
import type { CallOptions } from "./endpoint.js";
import type { Line } from "./line.js";
import { Control, control, maxText, Streams } from "./messages.js";
import { StreamReader } from "./stream-reader.js";
import { StreamWriter } from "./stream-writer.js";

export interface RequestPlan {
  readonly id: number;
  readonly name: string;
  readonly timeout: number;
  readonly streams: number;
  readonly signal: AbortSignal | undefined;
  readonly onHeaders: CallOptions["onHeaders"];
  /** The stream among the arguments. */
  readonly source: AsyncIterable<unknown> | undefined;
  /** Is called once, when the request needs no more messages. */
  forget(): void;
}

/** A request that this end has sent, until it is answered or given up. */
export class Request {
  /** Settles unless the result is a stream. */
  readonly reply: Promise<Uint8Array>;
  readonly #line: Line;
  readonly #plan: RequestPlan;
  readonly #reader: StreamReader | undefined;
  readonly #writer: StreamWriter | undefined;
  readonly #timer: ReturnType<typeof setTimeout>;
  readonly #abort = () => this.#cancel(this.#plan.signal?.reason);
  #resolve!: (result: Uint8Array) => void;
  #reject!: (error: unknown) => void;
  #begun = false;
  #answered = false;
  #finished = false;

  constructor(line: Line, plan: RequestPlan) {
    this.#line = line;
    this.#plan = plan;
    this.reply = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    if (plan.streams & Streams.result) this.#reader = new StreamReader(line, plan.id, "result");
    if (plan.source) this.#writer = new StreamWriter(line, plan.id, Control.argumentData);
    this.#timer = setTimeout(() => this.#expire(), plan.timeout);
    plan.signal?.addEventListener("abort", this.#abort);
  }

  /** Leaving the loop early cancels the request. */
  async *results(): AsyncGenerator<Value, void, undefined> {
    try {
      if (this.#reader) yield* this.#reader.items();
    } finally {
      this.#cancel(undefined);
    }
  }

  receiveAnswer({ headers, outcome }: Answer): void {
    this.#showHeaders(headers);
    this.settle(outcome);
  }

  /** Takes a result, or what says that none will come. */
  settle(outcome: Uint8Array | Error): void {
    if (outcome instanceof Error) this.#fail(outcome, false);
    else if (this.#reader) this.#fail(new CallError(Code.BadResult, "the result is not a stream"), true);
    else this.#resolve(outcome);
    this.#finish();
  }

  /** Takes what follows the ID in one of a stream's messages. */
  receiveStream(kind: number, fields: Reader): void {
    this.#begin();
    if (kind === Control.argumentCredit) this.#writer?.receiveCredit(fields.varint());
    if (kind === Control.resultData) this.#reader?.receiveData(fields.varint(), fields.rest());
    if (kind === Control.resultEnd && this.#reader) this.#receiveEnd(this.#reader, fields);
  }

  #receiveEnd(reader: StreamReader, fields: Reader): void {
    const length = fields.varint();
    const { id, headers, outcome } = parseAnswer(fields.u8(), fields, this.#line.objects);
    if (id !== this.#plan.id) throw new MalformedError("a stream ends with the answer to another request");
    reader.receiveEnd(length, outcome instanceof Error ? outcome : undefined);
    this.#answered = true;
    this.#writer?.stop();
    this.#showHeaders(headers);
  }

  #showHeaders(headers: ReadonlyMap<string, string>): void {
    guarded(() => this.#plan.onHeaders?.(headers));
  }

  #begin(): void {
    if (this.#begun) return;
    this.#begun = true;
    if (this.#plan.streams & Streams.openEnded) clearTimeout(this.#timer);
    if (this.#writer && this.#plan.source) void this.#sendArgument(this.#writer, this.#plan.source);
  }

  async #sendArgument(writer: StreamWriter, source: AsyncIterable<unknown>): Promise<void> {
    const end = () => control(Control.argumentEnd, this.#plan.id).varint(writer.length);
    try {
      if (await writer.sendAll(source)) this.#line.sendControl(end());
    } catch (error) {
      this.#line.sendControl(end().append(shorten(messageOf(error) || "the stream failed", maxText)));
    }
  }

  #expire(): void {
    const text = `no answer within ${this.#plan.timeout} ms`;
    this.#cancel(new CallError(Code.DeadlineExceeded, text, { function: this.#plan.name }), true);
  }

  #cancel(error: unknown, expired = false): void {
    if (this.#finished) return;
    const cancel = control(Control.cancel, this.#plan.id);
    if (!this.#answered) this.#line.sendControl(expired ? cancel.u8(1) : cancel);
    this.#fail(error, true);
    this.#finish();
  }

  #fail(error: unknown, atOnce: boolean): void {
    if (this.#reader) this.#reader.cut(error, atOnce);
    else this.#reject(error);
  }

  #finish(): void {
    this.#finished = true;
    clearTimeout(this.#timer);
    this.#plan.signal?.removeEventListener("abort", this.#abort);
    this.#writer?.stop();
    this.#plan.forget();
  }
}

import { MalformedError, Reader } from "../bytes.js";
import { type CallError, ConnectionError } from "../errors.js";
import { Listeners, reportException } from "../events.js";
import { Kind, type Message, maxMessageSize } from "../frames/frame.js";
import type { Pipe, PipeUser } from "../link/pipe.js";
import type { Objects } from "../values/value.js";
import { type Answer, parseAnswer } from "./answers.js";
import type { CallOptions, Endpoint, RawHandler } from "./endpoint.js";
import { Incoming } from "./incoming.js";
import { Line } from "./line.js";
import { Control, isCall } from "./messages.js";
import { Outgoing } from "./outgoing.js";

/** The calls of one connection, in both directions. */
export class Session implements Endpoint, PipeUser {
  readonly remote: string;
  readonly maxMessageSize = maxMessageSize;
  readonly line: Line;
  readonly outgoing: Outgoing;
  /** Hear the failures of the application's one-way calls. */
  readonly failures = new Listeners<[CallError]>();
  readonly goingAway = new Listeners<[]>();
  readonly #path: { readonly roundTrip: number };
  readonly #incoming: Incoming;
  readonly #interceptors = new Set<(error: CallError) => boolean>();
  readonly #closeListeners = new Listeners<[ConnectionError]>();

  constructor(pipe: Pipe, remote: string, path: { readonly roundTrip: number }) {
    this.remote = remote;
    this.#path = path;
    this.line = new Line(pipe);
    this.outgoing = new Outgoing(this.line);
    this.#incoming = new Incoming(this.line);
  }

  get roundTrip(): number {
    return this.#path.roundTrip;
  }

  get closeCause(): ConnectionError | undefined {
    return this.line.pipe.cause;
  }

  get objects(): Objects | undefined {
    return this.line.objects;
  }

  set objects(objects: Objects | undefined) {
    this.line.objects = objects;
  }

  handle(name: string, handler: RawHandler): () => void {
    return this.#incoming.handlers.add(name, handler);
  }

  send(name: string, args: readonly unknown[], options: CallOptions = {}): void {
    this.outgoing.send(name, args, options, false);
  }

  async request(name: string, args: readonly unknown[], options: CallOptions = {}): Promise<Uint8Array> {
    return this.outgoing.request(name, args, options, false).reply;
  }

  interceptFailures(listener: (error: CallError) => boolean): () => void {
    this.#interceptors.add(listener);
    return () => this.#interceptors.delete(listener);
  }

  onClose(listener: (cause: ConnectionError) => void): () => void {
    return this.#closeListeners.add(listener);
  }

  abort(code: number, reason: string): void {
    this.line.pipe.abort(new ConnectionError(code, reason));
  }

  receive(message: Message): void {
    if (isCall(message.data)) {
      this.#incoming.receiveCall(message);
      return;
    }
    if (message.kind !== Kind.control) throw new MalformedError("a message on a channel is not a call");
    this.line.pipe.release(message);
    const fields = new Reader(message.data);
    this.#receiveControl(fields.u8(), fields);
  }

  ended(cause: ConnectionError): void {
    this.outgoing.end(cause);
    this.#incoming.end(cause);
    this.#closeListeners.emit(cause);
  }

  #receiveControl(kind: number, fields: Reader): void {
    switch (kind) {
      case Control.reply:
      case Control.failure:
      case Control.fullReply:
      case Control.fullFailure:
        this.#receiveAnswer(parseAnswer(kind, fields, this.objects));
        break;
      case Control.goingAway:
        this.goingAway.emit();
        break;
      case Control.closing:
        this.outgoing.receiveClosing(fields);
        break;
      case Control.bound:
        this.outgoing.names.bound(fields.varint());
        break;
      case Control.cancel:
        this.#incoming.receiveCancel(fields);
        break;
      case Control.begin:
      case Control.resultData:
      case Control.resultEnd:
      case Control.argumentCredit:
        this.outgoing.receiveStream(kind, fields);
        break;
      case Control.argumentData:
      case Control.argumentEnd:
      case Control.resultCredit:
        this.#incoming.receiveStream(kind, fields);
        break;
    }
  }

  #receiveAnswer(answer: Answer): void {
    const { id, outcome } = answer;
    if (id !== 0 || outcome instanceof Uint8Array) {
      this.outgoing.receiveAnswer(answer);
      return;
    }
    if ([...this.#interceptors].some((intercept) => intercept(outcome))) return;
    if (this.failures.size > 0) this.failures.emit(outcome);
    else reportException(outcome);
  }
}

import { noBytes } from "../../src/bytes.js";
import type { Caller, CallOptions, Endpoint, RawHandler } from "../../src/calls/endpoint.js";
import type { Connection } from "../../src/connection.js";
import { type CallError, CloseCode, ConnectionError } from "../../src/errors.js";
import { memoryStore } from "../../src/secrets.js";
import { encode } from "../../src/values/encode.js";
import type { Objects } from "../../src/values/value.js";

export interface Sent {
  readonly name: string;
  readonly args: readonly unknown[];
  readonly options: CallOptions;
}

/** A connection whose other end is the test. */
export class FakeServer implements Endpoint {
  readonly remote: string;
  readonly maxMessageSize = 4 << 20;
  readonly roundTrip = 0;
  closeCause: ConnectionError | undefined;
  objects: Objects | undefined;
  /** What the client has called. */
  readonly sent: Sent[] = [];
  /** The result of each request. */
  reply = noBytes;
  readonly #handlers = new Map<string, RawHandler>();
  readonly #closers = new Set<(cause: ConnectionError) => void>();
  readonly #interceptors = new Set<(error: CallError) => boolean>();

  constructor(remote = "server") {
    this.remote = remote;
  }

  /** Returns as much of a connection as a world needs. */
  connection(storage = memoryStore()): Connection {
    return { endpoint: this, dialled: { storage } } as unknown as Connection;
  }

  /** Calls the client, with arguments that are encoded already. */
  deliver(name: string, args: Uint8Array): unknown {
    const handler = this.#handlers.get(name);
    if (!handler) throw new Error(`the client has no ${name}`);
    return handler(args, {} as Caller, undefined);
  }

  call(name: string, ...args: unknown[]): unknown {
    return this.deliver(name, encode(args));
  }

  /** Reports that a one-way call failed, and returns whether the client has dealt with that. */
  fail(error: CallError): boolean {
    return [...this.#interceptors].some((intercept) => intercept(error));
  }

  lose(): void {
    this.abort(CloseCode.Timeout, "");
  }

  handle(name: string, handler: RawHandler): () => void {
    if (this.#handlers.has(name)) throw new Error(`${name} is taken`);
    this.#handlers.set(name, handler);
    return () => this.#handlers.delete(name);
  }

  send(name: string, args: readonly unknown[], options: CallOptions = {}): void {
    if (this.closeCause) throw this.closeCause;
    this.sent.push({ name, args, options });
  }

  async request(name: string, args: readonly unknown[], options?: CallOptions): Promise<Uint8Array> {
    this.send(name, args, options);
    return this.reply;
  }

  interceptFailures(listener: (error: CallError) => boolean): () => void {
    this.#interceptors.add(listener);
    return () => this.#interceptors.delete(listener);
  }

  onClose(listener: (cause: ConnectionError) => void): () => void {
    this.#closers.add(listener);
    return () => this.#closers.delete(listener);
  }

  abort(code: number, reason: string): void {
    if (this.closeCause) return;
    this.closeCause = new ConnectionError(code, reason);
    for (const closer of this.#closers) closer(this.closeCause);
  }
}

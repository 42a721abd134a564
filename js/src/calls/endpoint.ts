import type { CallError, ConnectionError } from "../errors.js";
import type { ID, Objects, Value } from "../values/value.js";

/** How a call travels. docs/calls.md explains each. */
export type Reliability = "reliableOrdered" | "reliable" | "reliableSequenced" | "unreliable" | "unreliableSequenced";

export interface CallOptions {
  /** Of a one-way call; a request is always reliable and ordered. The default is "reliableOrdered". */
  reliability?: Reliability;
  /** From 0, the default, to 31. Order holds within a channel. */
  channel?: number;
  /** Calls a method of this networked object, or of the one with this ID. */
  object?: object | ID;
  /** At most 4 KiB in all. */
  headers?: Readonly<Record<string, string>>;
  /** Is given the headers of the answer to a request or a stream, just before that settles or ends. */
  onHeaders?: (headers: ReadonlyMap<string, string>) => void;
  /** Cancels a request or a stream. A handler that calls out should pass its own, `this.signal`. */
  signal?: AbortSignal;
  /** The deadline of a request or a stream, in milliseconds from its start. A request's default is 30,000. */
  timeout?: number;
}

/** What a handler knows of the call that it serves. */
export interface Caller {
  /** The name that was called. */
  readonly function: string;
  /** The ID of the object whose method was called. */
  readonly object: ID | undefined;
  readonly headers: ReadonlyMap<string, string>;
  /** Aborted when the connection ends. A request's also is at its deadline, and when it is cancelled or answered. */
  readonly signal: AbortSignal;
}

/**
 * Is given one MessagePack array that has not been checked, and may keep it. It returns the result, or a promise of
 * it. While the promise of a one-way call is pending, the later calls on its channel wait.
 */
export type RawHandler = (args: Uint8Array, caller: Caller, stream?: AsyncIterable<Value>) => unknown;

/** What replication and motion need of a connection: calls whose values they decode themselves. */
export interface Endpoint {
  /** Names the server, and for a room the room, in the same way on each connection to it. */
  readonly remote: string;
  /** The most bytes in a message that this end accepts. */
  readonly maxMessageSize: number;
  /** The smoothed round trip, in milliseconds. */
  readonly roundTrip: number;
  /** Why the connection ended, once it has. */
  readonly closeCause: ConnectionError | undefined;
  /** Resolves the objects in the arguments and results of every call. */
  objects: Objects | undefined;

  /** Throws if the name is taken. Returns a function that unregisters it. */
  handle(name: string, handler: RawHandler): () => void;
  /** Makes a one-way call. It throws if the connection has ended, or the call is too large or finds no room. */
  send(name: string, args: readonly unknown[], options?: CallOptions): void;
  /** Resolves to the result's MessagePack, which is empty if the function has none. */
  request(name: string, args: readonly unknown[], options?: CallOptions): Promise<Uint8Array>;
  /** Hears that a one-way call failed at the other end. If it returns true, the application is not told. */
  interceptFailures(listener: (error: CallError) => boolean): () => void;
  /** The listener runs once, as the connection ends. */
  onClose(listener: (cause: ConnectionError) => void): () => void;
  /** Ends the connection, and tells the other end one of `CloseCode`. */
  abort(code: number, reason: string): void;
}

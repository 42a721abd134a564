import { MalformedError } from "../bytes.js";
import { CallError, Code } from "../errors.js";
import { reportException } from "../events.js";
import { decodeAndWeigh } from "../values/decode.js";
import type { Caller, RawHandler } from "./endpoint.js";
import type { Line } from "./line.js";
import { encodeName } from "./names.js";
import { isStream } from "./stream-writer.js";

/** An engine's stack holds only so many. */
const maxArguments = 10_000;

/** The functions that the other end may call. */
export class Handlers {
  /** A name that has been unregistered stays, with no handler. */
  readonly #byName = new Map<string, RawHandler | undefined>();

  add(name: string, handler: RawHandler): () => void {
    encodeName(name);
    if (this.#byName.get(name)) throw new Error(`${name} is registered already`);
    this.#byName.set(name, handler);
    return () => {
      if (this.#byName.get(name) === handler) this.#byName.set(name, undefined);
    };
  }

  /** Throws the caller's error if there is none. */
  find(name: string): RawHandler {
    const handler = this.#byName.get(name);
    if (handler) return handler;
    throw new CallError(this.#byName.has(name) ? Code.FunctionNoLongerRegistered : Code.FunctionNotRegistered);
  }
}

/** Wraps an application's function. Its arguments count against the connection's memory until it has finished. */
export function decoding<Args extends unknown[]>(
  line: Line,
  handler: (this: Caller, ...args: Args) => unknown,
): RawHandler {
  return (bytes, caller, stream) => {
    const { value, weight } = decodeAndWeigh(bytes, line.objects);
    if (!Array.isArray(value) || value.length > maxArguments) throw new MalformedError("not an array of arguments");
    const release = line.reserve(weight);
    let result: unknown;
    try {
      result = handler.apply(caller, (stream ? [...value, stream] : value) as Args);
      return result;
    } finally {
      if (result instanceof Promise) result.then(release, release);
      // A generator keeps its arguments until its request ends.
      else if (isStream(result) && caller.signal !== line.connected.signal)
        caller.signal.addEventListener("abort", release);
      else release();
    }
  };
}

/** Returns what the caller is told when a handler has thrown this. */
export function failureOf(error: unknown): CallError {
  if (error instanceof MalformedError) return new CallError(Code.BadArguments, error.message);
  if (error instanceof CallError) {
    const isValid = Number.isInteger(error.code) && error.code >= 0 && error.code <= 0xffff;
    // Most codes of a call that the handler made are not true of the call that it serves.
    const passes =
      error.code === Code.Busy || error.code === Code.DeadlineExceeded || error.code >= Code.FirstApplication;
    return isValid && (passes || error.function === "") ? error : new CallError(Code.HandlerFailed, error.message);
  }
  reportException(error);
  return new CallError(Code.HandlerPanicked);
}

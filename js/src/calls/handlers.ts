import { MalformedError } from "../bytes.js";
import { CallError, Code } from "../errors.js";
import { reportException } from "../events.js";
import type { RawHandler } from "./endpoint.js";
import { encodeName } from "./names.js";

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

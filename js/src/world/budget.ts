import { MalformedError } from "../bytes.js";

/** Estimates, in bytes, of what an engine spends on each thing. */
export const cost = {
  scalar: 16,
  container: 64,
  piece: 64,
  buffer: 200,
  entry: 200,
  field: 160,
  object: 1024,
  op: 256,
};

/**
 * Bounds the memory that a server can make a world take, and the work that it can make it do. A small change to a large
 * collection has that copied, which a server could otherwise ask for until the page hangs.
 */
export class Budget {
  readonly #limit: number;
  #held = 0;
  /** The bytes that may still be decoded or copied. It refills by the limit in each second. */
  #allowance: number;
  #refilledAt = performance.now();

  constructor(maxMemory: number) {
    this.#limit = maxMemory;
    this.#allowance = maxMemory;
  }

  /** Accounts for memory that is about to be kept, or for a negative size given back. */
  hold(bytes: number): void {
    this.#held += bytes;
    if (bytes > 0 && this.#held > this.#limit) {
      throw new MalformedError(`the server's objects need more than maxMemory, ${this.#limit} bytes`);
    }
  }

  /** Accounts for memory that is about to be filled. */
  spend(bytes: number): void {
    this.#allowance -= bytes;
    if (this.#allowance < 0) {
      throw new MalformedError(`the server sent more than maxMemory, ${this.#limit} bytes, to decode in a second`);
    }
  }

  /** Comes before each message. */
  refill(): void {
    const now = performance.now();
    this.#allowance = Math.min(this.#allowance + (this.#limit * (now - this.#refilledAt)) / 1000, this.#limit);
    this.#refilledAt = now;
  }

  /** Starts afresh, once all objects have gone. */
  reset(): void {
    this.#held = 0;
    this.#allowance = this.#limit;
  }
}

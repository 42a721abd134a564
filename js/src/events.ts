/** Shows an exception from the application's code, without disturbing the connection that called it. */
export function reportException(error: unknown): void {
  console.error(error);
}

/** Runs code whose exception is only to be reported. */
export function guarded(run: () => void): void {
  try {
    run();
  } catch (error) {
    reportException(error);
  }
}

/** The listeners to one event. One that throws is reported, and the others still run. */
export class Listeners<Args extends unknown[]> {
  // Replaced and never changed, so that a listener can add or remove others.
  #entries: readonly { readonly listener: (...args: Args) => void }[] = [];

  get size(): number {
    return this.#entries.length;
  }

  /** Returns a function that removes the listener. */
  add(listener: (...args: Args) => void): () => void {
    const entry = { listener };
    this.#entries = [...this.#entries, entry];
    return () => {
      this.#entries = this.#entries.filter((other) => other !== entry);
    };
  }

  emit(...args: Args): void {
    for (const { listener } of this.#entries) {
      try {
        listener(...args);
      } catch (error) {
        reportException(error);
      }
    }
  }
}

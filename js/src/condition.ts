/** Lets code wait for something to become true. Whoever may have made it so calls `notify`. */
export class Condition {
  #waiters: (() => void)[] = [];

  notify(): void {
    if (this.#waiters.length === 0) return;
    const waiters = this.#waiters;
    this.#waiters = [];
    for (const wake of waiters) wake();
  }

  async until(isTrue: () => boolean): Promise<void> {
    while (!isTrue()) await new Promise<void>((wake) => this.#waiters.push(wake));
  }
}

/** Settles as the promise does, unless the signal is aborted first. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** The longest wait that `setTimeout` takes. It runs a longer one at once. */
export const longestWait = 2 ** 31 - 1;

/** Settles as the promise does, or after ms milliseconds as `expire` does. */
export async function within<T>(promise: Promise<T>, ms: number, expire: () => T): Promise<T> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const expired = new Promise((resolve) => {
    timer = setTimeout(resolve, Math.min(ms, longestWait));
  });
  try {
    return await Promise.race([promise, expired.then(expire)]);
  } finally {
    clearTimeout(timer);
  }
}

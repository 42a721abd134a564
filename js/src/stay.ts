import type { Api, Untyped } from "./api.js";
import { abortable } from "./condition.js";
import { type Addresses, type ConnectOptions, type Credentials, connect, isFinal } from "./connect.js";
import type { Connection } from "./connection.js";
import { CloseCode, ConnectionError, messageOf } from "./errors.js";
import { memoryStore } from "./secrets.js";

const shortestWait = 250;
/** It is also how long a connection must last for the waits to start afresh. */
const longestWait = 15_000;

export interface StayOptions extends ConnectOptions {
  /** Hears why there is no connection, and in how many milliseconds the next attempt comes. */
  onRetry?: (cause: ConnectionError, wait: number) => void;
}

/**
 * Connects, and does so again whenever the connection is lost, after waits that grow from a quarter of a second to
 * 15 s. It calls `connected` with each connection, and makes no other until that has finished. If the addresses
 * are a function, it is asked for each attempt, as a server's `webrtc://` address changes with its certificate.
 *
 * It resolves when the application closes the connection or aborts the signal. It rejects with a refusal that time
 * cannot mend, such as a ban, or with what `connected` throws.
 */
export async function stayConnected<A extends Api = Untyped>(
  addresses: Addresses | (() => Addresses | Promise<Addresses>),
  connected: (connection: Connection<A>) => unknown,
  options: StayOptions = {},
): Promise<void> {
  const { signal, onRetry, storage = memoryStore() } = options;
  const credentials = () => fetchOrRetry<Credentials>("credentials", options.credentials ?? "");
  const attempt = async () => {
    const list = await abortable(fetchOrRetry<Addresses>("addresses", addresses), signal);
    return connect<A>(list, { ...options, storage, credentials });
  };
  try {
    for (let wait = shortestWait; ; wait = Math.min(2 * wait, longestWait)) {
      const startedAt = performance.now();
      const outcome = await attempt().catch(keepConnectionError);
      const cause = outcome instanceof ConnectionError ? outcome : await serve(outcome, connected, signal);
      if (cause.code === CloseCode.Closed) return;
      if (isFinal(cause) || cause.code === CloseCode.Unsupported) throw cause;
      if (outcome !== cause && performance.now() - startedAt > longestWait) wait = shortestWait;
      // The spread keeps the clients of a server that went down from coming back together.
      const spread = wait / 2 + (Math.random() * wait) / 2;
      onRetry?.(cause, spread);
      await sleep(spread, signal);
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}

function keepConnectionError(error: unknown): ConnectionError {
  if (error instanceof ConnectionError) return error;
  throw error;
}

/** What cannot be fetched now may be later, unless its function throws a final refusal. */
async function fetchOrRetry<T extends Addresses | Credentials>(
  what: string,
  source: T | (() => T | Promise<T>),
): Promise<T> {
  try {
    return typeof source === "function" ? await source() : source;
  } catch (error) {
    if (error instanceof ConnectionError) throw error;
    throw new ConnectionError(CloseCode.NoAnswer, `no ${what}: ${messageOf(error)}`, { cause: error });
  }
}

/** Gives a connection to the application, and returns the cause of its end. */
async function serve<A extends Api>(
  connection: Connection<A>,
  connected: (connection: Connection<A>) => unknown,
  signal: AbortSignal | undefined,
): Promise<ConnectionError> {
  const use = async () => {
    await connected(connection);
    return connection.closed;
  };
  try {
    return await abortable(use(), signal);
  } catch (error) {
    // What the application was waiting for fails with the connection, which is no fault of its own.
    if (connection.closeCause && error instanceof ConnectionError) return connection.closeCause;
    await connection.close();
    throw error;
  }
}

function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort, { once: true });
  });
}

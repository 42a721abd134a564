import type { Api, Untyped } from "./api.js";
import { toUtf8 } from "./bytes.js";
import type { Socket } from "./carriers/socket.js";
import { openWebRTC, parseWebRTCAddress } from "./carriers/webrtc.js";
import { openWebSocket, type WebSocketClass } from "./carriers/websocket.js";
import { abortable, within } from "./condition.js";
import { Connection, type Dialled } from "./connection.js";
import { Detours } from "./detours.js";
import { CloseCode, ConnectionError, messageOf } from "./errors.js";
import { encodeHello } from "./link/notices.js";
import { Trunk } from "./link/trunk.js";
import { memoryStore, type SecretStore } from "./secrets.js";

/** One address of a server, or several in the order in which to try them. */
export type Addresses = string | readonly string[];

export type Credentials = string | Uint8Array;

export interface ConnectOptions {
  /** What the server's `Admit` sees, of at most 8 KiB. A function is asked anew for each attempt to connect. */
  credentials?: Credentials | (() => Credentials | Promise<Credentials>);
  /** The application's version, which must equal the server's `peer.Config.Version`. */
  version?: string;
  /** How long each address gets to open, in milliseconds. The default is 5,000. */
  timeout?: number;
  /** Gives up the attempt. */
  signal?: AbortSignal;
  /** Keeps the secrets that bring a player back. With `sessionStorage`, they outlast a reload. */
  storage?: SecretStore;
  /** For Node before version 22, which has no WebSocket of its own: the class from the package `ws`. */
  WebSocket?: WebSocketClass;
}

const defaultTimeout = 5000;
/** How long the server gets to admit a client. */
const welcomeTimeout = 10_000;

/**
 * Connects to a server by the first of its addresses that works. Each is a gateway's `webrtc://` address, or the URL
 * of its handler. It rejects with a {@link ConnectionError} that gives the cause for each.
 */
export async function connect<A extends Api = Untyped>(
  addresses: Addresses,
  options: ConnectOptions = {},
): Promise<Connection<A>> {
  const dialled = await dial(addresses, options);
  const detours = new Detours(urlOf(dialled.address), (address, ticket, signal) =>
    dial(address, { ...options, storage: dialled.storage, credentials: ticket, signal }),
  );
  return new Connection({ dialled, detours }, dialled, dialled.trunk.main, dialled.server);
}

type DialOptions = Omit<ConnectOptions, "signal"> & { signal?: AbortSignal | undefined };

async function dial(addresses: string | readonly string[], options: DialOptions): Promise<Dialled> {
  const list = [addresses].flat();
  if (list.length === 0) throw new TypeError("there is no address to connect to");
  const routes = list.map((address) => ({ address, open: socketOpener(address, options) }));
  const credentials = await abortable(fetchCredentials(options.credentials ?? ""), options.signal);
  const hello = encodeHello(options.version ?? "", credentials);

  const failures: Failure[] = [];
  for (const { address, open } of routes) {
    try {
      const socket = open();
      const trunk = await greet(socket, hello, options);
      // Without its certificate's hash, so that a player's secrets outlast a renewal.
      const server = list.map((each) => each.split("#")[0]).join(" ");
      const storage = options.storage ?? memoryStore();
      return { trunk, address, carrier: socket.carrier, server, storage };
    } catch (thrown) {
      options.signal?.throwIfAborted();
      // A browser throws an error of its own for an address that the page may not dial.
      const error =
        thrown instanceof ConnectionError ? thrown : new ConnectionError(CloseCode.Unsupported, messageOf(thrown));
      if (isFinal(error)) throw error;
      failures.push({ address, error });
    }
  }
  throw summarise(failures);
}

/** Reports whether a server has ended or refused a connection in a way that another attempt would not mend. */
export function isFinal({ code }: ConnectionError): boolean {
  const { Banned, BadCredentials, WrongVersion, Protocol, Replaced } = CloseCode;
  return [Banned, BadCredentials, WrongVersion, Protocol, Replaced].some((final) => final === code);
}

async function fetchCredentials(source: NonNullable<ConnectOptions["credentials"]>): Promise<Uint8Array> {
  const credentials = typeof source === "function" ? await source() : source;
  if (typeof credentials === "string") return toUtf8(credentials);
  if (credentials instanceof Uint8Array) return credentials;
  throw new TypeError("credentials are a string or a Uint8Array");
}

/** Checks an address, and returns the function that dials it. */
function socketOpener(address: string, options: DialOptions): () => Socket {
  if (address.startsWith("webrtc:")) {
    const parsed = parseWebRTCAddress(address);
    return () => openWebRTC(parsed);
  }
  const url = urlOf(address);
  if (!/^wss?:\/\/./.test(url)) {
    throw new TypeError(`${JSON.stringify(address)} is not a webrtc://, ws:// or wss:// address`);
  }
  return () => openWebSocket(url, options.WebSocket);
}

/** Completes an address that is relative to the page, and gives one for HTTP the scheme of a WebSocket. */
function urlOf(address: string): string {
  const url = address.startsWith("/") && globalThis.location ? new URL(address, location.href).href : address;
  return url.replace(/^http/, "ws");
}

/** Greets the server as soon as the socket opens, and waits for its welcome. */
async function greet(socket: Socket, hello: readonly Uint8Array[], options: DialOptions): Promise<Trunk> {
  const { timeout = defaultTimeout, signal } = options;
  const trunk = new Trunk(socket);
  const opened = new Promise<void>((resolve) => {
    socket.onOpen = () => {
      trunk.link.start(hello);
      resolve();
    };
  });
  const welcomed = abortable(trunk.main.acceptance(), signal);
  const noAnswer = (reason: string) => () => {
    throw new ConnectionError(CloseCode.NoAnswer, reason);
  };
  try {
    await within<unknown>(Promise.race([opened, welcomed]), timeout, noAnswer(`it did not open within ${timeout} ms`));
    await within(welcomed, welcomeTimeout, noAnswer("the server did not answer the greeting"));
    return trunk;
  } catch (error) {
    // If the link is saying goodbye, it closes the socket itself.
    if (!trunk.link.cause) trunk.link.drop(new ConnectionError(CloseCode.Closed));
    const broke = error instanceof ConnectionError && error.code === CloseCode.Reset;
    throw broke ? new ConnectionError(CloseCode.NoAnswer, error.reason) : error;
  }
}

interface Failure {
  readonly address: string;
  readonly error: ConnectionError;
}

/** A server's refusal says more than silence does, and silence more than an address that could not be tried. */
function summarise(failures: readonly Failure[]): ConnectionError {
  const errors = failures.map(({ error }) => error);
  const refusal = errors.find(({ code }) => code < CloseCode.Closed);
  const tried = errors.some(({ code }) => code !== CloseCode.Unsupported);
  const reason = failures.map(({ address, error }) => `${address.split(/[#?]/)[0]}: ${error.reason}`).join("; ");
  return refusal ?? new ConnectionError(tried ? CloseCode.NoAnswer : CloseCode.Unsupported, reason);
}

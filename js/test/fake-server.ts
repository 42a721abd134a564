import { setImmediate as nextTurn } from "node:timers/promises";
import { noBytes, Reader } from "../src/bytes.js";
import type { WebSocketClass, WebSocketLike } from "../src/carriers/websocket.js";
import { Kind, type Message } from "../src/frames/frame.js";
import { Receiver } from "../src/frames/receiver.js";
import { Sender } from "../src/frames/sender.js";
import { type Connection, type ConnectOptions, connect } from "../src/index.js";
import { Arrivals, Departures } from "../src/link/acks.js";
import { encodeEnvelope, maxBundle, Payload, parseEnvelope } from "../src/link/envelope.js";
import { hex } from "./support.js";

export const welcome = hex("02 02 77*16 80 80 80 02 00");

/** A WebSocket whose other end is the test. It records what the client sends, and acknowledges it. */
export class FakeServer implements WebSocketLike {
  binaryType = "";
  bufferedAmount = 0;
  acknowledges = true;
  isClosed = false;
  readonly notices: Uint8Array[] = [];
  /** The bundles that belong to shares. */
  readonly shareBundles: Uint8Array[] = [];
  readonly messages: Message[] = [];
  readonly #listeners = new Map<string, (event: object) => void>();
  readonly #arrivals = new Arrivals();
  readonly #departures = new Departures();
  readonly #sender = new Sender();
  readonly #receiver: Receiver = new Receiver({
    deliver: (message) => {
      this.messages.push(message);
      this.#receiver.release(message);
    },
    credit: (channel, total) => this.#sender.credit(channel, total),
    grant: (channel, total) => this.#sender.grant(channel, total),
  });

  addEventListener(type: string, listener: (event: object) => void): void {
    this.#listeners.set(type, listener);
  }

  close(): void {
    this.isClosed = true;
  }

  send(data: Uint8Array): void {
    const envelope = parseEnvelope(data);
    const { kind, payload } = envelope;
    this.#arrivals.record(envelope, 0);
    if (kind === Payload.none) return;
    const first = new Reader(payload).u8();
    if (kind === Payload.notice) this.notices.push(payload);
    else if (first >= 0xa1 && first <= 0xbf) this.shareBundles.push(payload);
    else this.#receiver.receive(payload, kind === Payload.reliableBundle);
    if (this.acknowledges) queueMicrotask(() => this.acknowledge());
  }

  emit(type: "open" | "close" | "message", event: object = {}): void {
    this.#listeners.get(type)?.(event);
  }

  acknowledge(): void {
    this.#flush();
    this.sendPayload(Payload.none, noBytes);
  }

  sendRaw(bytes: Uint8Array): void {
    this.emit("message", { data: new Uint8Array(bytes).buffer });
  }

  sendPayload(kind: Payload, payload: Uint8Array): void {
    const numbers = this.#departures.next(kind >= Payload.reliableBundle, 0);
    const ack = this.acknowledges ? this.#arrivals.ack(0) : undefined;
    this.sendRaw(encodeEnvelope({ ...numbers, kind, payload, ack, ask: false, clock: undefined }));
  }

  /** Sends the messages in a cell of the documents, such as: control `4b 06`, `82 01 06 64 92 01 02`. */
  say(cell: string): void {
    for (const [, control, bytes = ""] of cell.matchAll(/(control )?`([^`]*)`/g)) {
      this.sendMessage(control ? Kind.control : Kind.reliableOrdered, hex(bytes));
    }
  }

  sendMessage(kind: Kind, data: Uint8Array, channel = 0): void {
    this.#sender.enqueue(kind, channel, data);
    this.#flush();
  }

  /** Lets the client run, and returns what it has sent since the last time, in the documents' form. */
  async heard(): Promise<string> {
    await nextTurn();
    const cells = this.messages.splice(0).map(({ kind, data }) => {
      const bytes = Buffer.from(data).toString("hex").match(/../g)?.join(" ");
      return `${kind === Kind.control ? "control " : ""}\`${bytes}\``;
    });
    return cells.join(", ") || "nothing";
  }

  #flush(): void {
    for (let bundle = this.#sender.nextReliable(maxBundle); bundle; bundle = this.#sender.nextReliable(maxBundle)) {
      this.sendPayload(Payload.reliableBundle, bundle);
    }
  }
}

/** Returns a WebSocket class, each of whose sockets is given to `behave` once the client is listening to it. */
export function fakeWebSocket(behave: (server: FakeServer, url: string) => void): WebSocketClass {
  return class extends FakeServer {
    constructor(url: string) {
      super();
      queueMicrotask(() => behave(this, url));
    }
  };
}

export function admit(server: FakeServer, answer = welcome): void {
  server.emit("open");
  server.sendPayload(Payload.notice, answer);
}

/** Runs a test with a connection that takes calls already, and breaks it afterwards. */
export async function withConnection(
  body: (conn: Connection, server: FakeServer) => unknown,
  options: ConnectOptions = {},
): Promise<void> {
  let server = new FakeServer();
  const WebSocket = fakeWebSocket((socket) => {
    server = socket;
    admit(server);
  });
  const conn = await connect("ws://fake/", { ...options, WebSocket });
  await new Promise((resolve) => setTimeout(resolve));
  try {
    await body(conn, server);
  } finally {
    server.emit("close");
  }
}

import { MalformedError } from "../bytes.js";
import type { Endpoint } from "../calls/endpoint.js";
import { type CallError, CloseCode, Code, type ConnectionError, messageOf } from "../errors.js";
import type { Value } from "../values/value.js";
import { decodeList, ObjectCalls } from "./calls.js";
import { ordered, trySend } from "./channels.js";
import { Session } from "./session.js";
import type { Store } from "./store.js";
import { parseWelcome, type Welcome } from "./welcome.js";

/** For how many milliseconds a server that has no world may take to make one. */
const inviteTimeout = 5000;

/** What a link tells its world. */
export interface LinkEvents {
  /** Comes before the session begins. */
  welcomed(welcome: Welcome): void;
  synced(): void;
  /** The server has no world. */
  refused(error: CallError): void;
  closed(cause: ConnectionError): void;
}

function bytesOf(value: Value | undefined): Uint8Array {
  if (value instanceof Uint8Array) return value;
  throw new MalformedError("the data is not binary");
}

/** Joins the world at the other end of one connection, and serves replication's calls. */
export class Link {
  readonly endpoint: Endpoint;
  /** Set once the server has welcomed the client. */
  joined: { readonly session: Session; readonly calls: ObjectCalls } | undefined;
  readonly #store: Store;
  readonly #events: LinkEvents;
  readonly #hello: Map<string, Value>;
  readonly #undo: (() => void)[] = [];
  #inviteTimer: ReturnType<typeof setTimeout> | undefined;
  #invited = false;
  /** Whether a message is being applied. A listener may close the connection meanwhile, which the world hears afterwards. */
  #applying = false;

  constructor(endpoint: Endpoint, store: Store, token: string, events: LinkEvents) {
    if (endpoint.objects) throw new Error("the connection has a world already");
    this.endpoint = endpoint;
    this.#store = store;
    this.#events = events;
    this.#hello = new Map<string, Value>([
      ["learns", true],
      ["lingers", true],
      ["token", token],
      ["maxSize", endpoint.maxMessageSize],
    ]);
    endpoint.objects = store;
    this.#serve("replica.invite", () => this.#onInvite());
    this.#serve("replica.welcome", (args) => this.#onWelcome(args));
    this.#serve("replica.sync", ([data, more]) => this.#onSync(bytesOf(data), more === true));
    // An update may overtake the welcome.
    this.#serve("replica.update", ([data]) => this.joined?.session.takeUpdate(bytesOf(data), true));
    this.#serve("replica.values", ([data]) => this.joined?.session.takeUpdate(bytesOf(data), false) ?? false);
    this.#undo.push(
      endpoint.interceptFailures((error) => this.#onFailure(error)),
      endpoint.onClose(() => this.#applying || this.#end()),
    );
    trySend(endpoint, "replica.hello", [this.#hello], ordered);
  }

  /** Registers a handler whose exception ends the connection. */
  #serve(name: string, handler: (args: Value[]) => unknown): void {
    const { endpoint } = this;
    const guarded = (args: Uint8Array) => {
      if (endpoint.closeCause) return undefined;
      this.#applying = true;
      try {
        return handler(decodeList(args));
      } catch (error) {
        return endpoint.abort(CloseCode.Protocol, `${name}: ${messageOf(error)}`);
      } finally {
        this.#applying = false;
        this.#end();
      }
    };
    this.#undo.push(endpoint.handle(name, guarded));
  }

  #onInvite(): void {
    if (this.#invited || this.joined) return;
    this.#invited = true;
    clearTimeout(this.#inviteTimer);
    trySend(this.endpoint, "replica.hello", [this.#hello], ordered);
  }

  #onFailure(error: CallError): boolean {
    if (error.function !== "replica.hello" && error.function !== "replica.ack") return false;
    if (error.function === "replica.ack" || error.code !== Code.FunctionNotRegistered) {
      this.endpoint.abort(CloseCode.Protocol, error.message);
    } else if (!this.#invited && !this.joined) {
      this.#inviteTimer ??= setTimeout(() => this.#giveUp(error), inviteTimeout);
    }
    return true;
  }

  #giveUp(error: CallError): void {
    for (const undo of this.#undo) undo();
    this.endpoint.objects = undefined;
    this.#events.refused(error);
  }

  #onWelcome(args: Value[]): void {
    if (this.joined) throw new MalformedError("the client has been welcomed already");
    const welcome = parseWelcome(args, this.#store.subscriptions);
    if (!welcome) return;
    clearTimeout(this.#inviteTimer);
    this.#events.welcomed(welcome);
    const session = new Session(this.endpoint, this.#store, welcome);
    this.joined = { session, calls: new ObjectCalls(session) };
    this.#store.watcher?.joined(session);
  }

  #onSync(data: Uint8Array, more: boolean): Promise<void> | undefined {
    if (!this.joined) return undefined;
    const { session, calls } = this.joined;
    const wasSynced = session.synced;
    session.takeBatches(data, more);
    if (wasSynced || !session.synced || this.endpoint.closeCause) return undefined;
    this.#events.synced();
    // The channel waits until the page, which is awaiting the world, has had its turn to add listeners.
    return new Promise<void>((resolve) => setTimeout(resolve)).then(() => calls.releaseEarly());
  }

  /** Tells the world, if the connection has ended. */
  #end(): void {
    const cause = this.endpoint.closeCause;
    if (!cause || this.#undo.length === 0) return;
    this.#undo.length = 0;
    clearTimeout(this.#inviteTimer);
    this.joined?.session.end();
    this.#store.watcher?.lost();
    this.#events.closed(cause);
  }
}

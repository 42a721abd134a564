import type { Integer } from "../bytes.js";
import type { Endpoint } from "../calls/endpoint.js";
import { longestWait } from "../condition.js";
import { CallError, CloseCode, type ConnectionError } from "../errors.js";
import { Listeners } from "../events.js";
import { keep, type SecretStore } from "../secrets.js";
import { Link } from "./link.js";
import type { Store } from "./store.js";
import type { Welcome } from "./welcome.js";

/**
 * Where a world stands with its server. It is "away" from the loss of a connection until it has caught up over another,
 * and keeps its objects meanwhile. It is "left" before it has joined, and once it has lost its server.
 */
export type WorldStatus = "joining" | "synced" | "away" | "left";

/** Follows a world's place at its server: it joins, goes away, comes back and leaves. */
export class Membership {
  status: WorldStatus = "left";
  readonly listeners = new Listeners<[status: WorldStatus, cause: Error | undefined]>();
  /** Over the connection that is open, if there is one. */
  link: Link | undefined;
  readonly #store: Store;
  readonly #linger: number;
  /** A token is shown only to the server that gave it. Any other could use it to take the client's place. */
  #claim = { key: "", token: "" };
  #epoch: Integer = 0;
  #awayTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(store: Store, linger: number) {
    this.#store = store;
    this.#linger = Math.min(linger, longestWait);
  }

  join(endpoint: Endpoint, storage: SecretStore): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.link) throw new Error("the world has a server already; close that connection first");
      if (endpoint.closeCause) throw endpoint.closeCause;
      const key = `farcall.world ${endpoint.remote}`;
      const token = this.#claim.key === key ? this.#claim.token : (storage.getItem(key) ?? "");
      const end = (cause: ConnectionError | CallError) => {
        reject(cause);
        this.#lose(cause);
      };
      this.link = new Link(endpoint, this.#store, token, {
        welcomed: (welcome) => {
          this.#enter(welcome);
          this.#keepToken(key, welcome.token, storage);
        },
        synced: () => {
          resolve();
          this.#become("synced");
        },
        refused: ({ code }) =>
          end(new CallError(code, "the server has no world; if its worlds are in rooms, join one first")),
        closed: end,
      });
      if (this.status === "left") this.#become("joining");
    });
  }

  #enter(welcome: Welcome): void {
    clearTimeout(this.#awayTimer);
    this.#awayTimer = undefined;
    if (this.status !== "away" || welcome.epoch !== this.#epoch) {
      this.#store.clear();
      this.#store.types = welcome.types;
      this.#become("joining");
    }
    this.#store.clientId = welcome.clientId;
    this.#epoch = welcome.epoch;
  }

  #keepToken(key: string, token: string, storage: SecretStore): void {
    this.#claim = { key, token };
    if (token) keep(storage, key, token);
  }

  #lose(cause: ConnectionError | CallError): void {
    const welcomed = this.link?.joined !== undefined;
    this.link = undefined;
    if (!welcomed && this.status === "away") return;
    const lost = cause.code === CloseCode.Timeout || cause.code === CloseCode.Reset;
    if (!lost || !welcomed || this.#linger === 0) {
      this.leave(cause);
      return;
    }
    this.#awayTimer = setTimeout(() => this.leave(cause), this.#linger);
    this.#become("away", cause);
  }

  /** Gives up the objects. No connection may have been welcomed. */
  leave(cause?: Error): void {
    clearTimeout(this.#awayTimer);
    this.#store.clear();
    this.#become(this.link ? "joining" : "left", cause);
  }

  #become(status: WorldStatus, cause?: Error): void {
    if (status === this.status) return;
    this.status = status;
    this.listeners.emit(status, cause);
  }
}

import { MalformedError, Writer } from "../bytes.js";
import type { Endpoint } from "../calls/endpoint.js";
import { Acks } from "./acks.js";
import { Batch } from "./batch.js";
import { ServerClock } from "./clock.js";
import { Handles, MessageReader } from "./handles.js";
import type { Node } from "./node.js";
import type { Store } from "./store.js";
import { applyEntries, readHeader } from "./update.js";
import type { Welcome } from "./welcome.js";

/** The most bytes in one run of sync calls. */
const maxBatches = 32 << 20;

/** Applies what one server sends over one connection. Its methods throw if that breaks the format or the budget. */
export class Session {
  readonly endpoint: Endpoint;
  readonly store: Store;
  readonly welcome: Welcome;
  readonly handles = new Handles();
  readonly clock: ServerClock;
  /** The nodes that were kept from an earlier connection, and have not been spawned again. */
  readonly unconfirmed: Set<Node>;
  /** Whether the client has all that was relevant when it joined. */
  synced = false;
  readonly #acks: Acks;
  /** Batches of which more is to come. */
  #partial: Writer | undefined;
  #waiting: { readonly batch: number; readonly run: () => void }[] = [];

  constructor(endpoint: Endpoint, store: Store, welcome: Welcome) {
    this.endpoint = endpoint;
    this.store = store;
    this.welcome = welcome;
    this.clock = new ServerClock(welcome.tick, welcome.time);
    this.unconfirmed = new Set(store.nodes);
    this.#acks = new Acks(endpoint);
  }

  takeBatches(chunk: Uint8Array, more: boolean): void {
    if (more) this.#partial ??= new Writer();
    if ((this.#partial?.length ?? 0) + chunk.length > maxBatches) throw new MalformedError("a batch is over 32 MiB");
    this.#partial?.append(chunk);
    if (more) return;
    const data = this.#partial?.bytes() ?? chunk;
    this.#partial = undefined;
    const reader = this.#open(data);
    const wasSynced = this.synced;
    let count = 0;
    for (; reader.remaining > 0 && !this.endpoint.closeCause; count++) this.#applyBatch(reader);
    this.clock.inMessage = false;
    this.#acks.tookBatches(count, data.length, this.synced && !wasSynced);
  }

  #open(data: Uint8Array): MessageReader {
    this.store.budget.refill();
    this.clock.inMessage = true;
    return new MessageReader(data, this.handles, this.store);
  }

  #applyBatch(reader: MessageReader): void {
    reader.spend(4096); // so that a flood of empty batches counts as work
    reader.readClock();
    if (reader.version <= this.#acks.batch) throw new MalformedError("a batch is no newer than the last");
    this.clock.beginBatch(reader.tick);
    const batch = new Batch(this, reader);
    batch.read();
    this.#acks.batch = reader.version;
    this.clock.advance(reader.version);
    batch.play();
    this.synced ||= batch.synced;
    this.store.watcher?.applied();
    this.#release(reader.version);
  }

  /** Returns whether all of the update could be applied. One that came in a request has no number to acknowledge. */
  takeUpdate(data: Uint8Array, numbered: boolean): boolean {
    const reader = this.#open(data);
    const header = readHeader(reader);
    this.clock.hear(reader.tick, header.time);
    const applied = applyEntries(reader, header.time, this.#acks.batch);
    this.store.flush();
    if (numbered) this.#acks.tookUpdate(header.number, applied);
    if (numbered && applied) this.clock.record(header);
    this.clock.advance(this.#acks.batch);
    this.store.announce();
    this.store.watcher?.applied();
    this.clock.inMessage = false;
    return applied;
  }

  /** Calls run once a batch has been applied, or the connection has ended. */
  after(batch: number, run: () => void): void {
    if (batch <= this.#acks.batch || this.endpoint.closeCause) run();
    else this.#waiting.push({ batch, run });
  }

  #release(version: number): void {
    const due = this.#waiting.filter(({ batch }) => batch <= version);
    this.#waiting = this.#waiting.filter(({ batch }) => batch > version);
    for (const { run } of due) run();
  }

  end(): void {
    this.#acks.stop();
    this.#release(Number.POSITIVE_INFINITY);
  }
}

import type { Endpoint } from "../calls/endpoint.js";
import { loose, trySend } from "./channels.js";

/** The least milliseconds between routine acknowledgements. */
const interval = 100;
/** After so many updates or batches, or so many bytes of batches, the server is not kept waiting. */
const maxMessages = 32;
const maxBatchBytes = 8 << 10;

/**
 * Tells the server what the client has applied. One that is lost is made up for by the next. Only the last about a
 * batch must be reliable, since the server repeats what updates carry until it hears of that, but never a batch.
 */
export class Acks {
  /** The version of the last batch that was applied. */
  batch = 0;
  readonly #endpoint: Endpoint;
  /** The highest update that was applied whole. Bit i of `earlier` is set if update latest - 1 - i was too. */
  #latest = 0;
  #earlier = 0n;
  #assuredBatch = 0;
  #last = { at: Number.NEGATIVE_INFINITY, latest: 0 };
  #since = { updates: false, batches: 0, batchBytes: 0 };
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  /** Even an update that could not be applied is answered, which shows the server that the client has not paused. */
  tookUpdate(number: number, applied: boolean): void {
    if (applied) {
      if (number > this.#last.latest + maxMessages && this.#latest > this.#last.latest) this.#send(false);
      this.#mark(number);
    }
    this.#since.updates = true;
    this.#schedule();
  }

  #mark(number: number): void {
    const ahead = Math.max(Math.min(number - this.#latest, 65), -65);
    if (ahead < 0) this.#earlier |= 1n << BigInt(-ahead - 1);
    if (ahead <= 0) return;
    this.#earlier = BigInt.asUintN(64, ((this.#earlier << 1n) | BigInt(this.#latest > 0)) << BigInt(ahead - 1));
    this.#latest = number;
  }

  tookBatches(count: number, bytes: number, synced: boolean): void {
    this.#since.batches += count;
    this.#since.batchBytes += bytes;
    if (synced || this.#since.batches >= maxMessages || this.#since.batchBytes >= maxBatchBytes) this.#send(true);
    this.#schedule();
  }

  /** A page in the background has slow timers, so each message that comes also looks whether one is due. */
  #schedule(): void {
    const owed = () => this.#since.updates || this.batch > this.#assuredBatch;
    if (owed() && performance.now() - this.#last.at >= interval) this.#send(false);
    if (!owed() || this.#timer !== undefined || this.#endpoint.closeCause) return;
    this.#timer = setTimeout(
      () => {
        this.#timer = undefined;
        this.#schedule();
      },
      Math.ceil(this.#last.at + interval - performance.now()),
    );
  }

  #send(urgent: boolean): void {
    const reliable = this.batch > this.#assuredBatch && (urgent || !this.#since.updates);
    const args = [this.batch, this.#latest, BigInt.asUintN(64, ~this.#earlier)];
    this.#last = { at: performance.now(), latest: this.#latest };
    if (!trySend(this.#endpoint, "replica.ack", args, reliable ? { ...loose, reliability: "reliable" } : loose)) return;
    if (reliable) this.#assuredBatch = this.batch;
    this.#since = { updates: false, batches: 0, batchBytes: 0 };
  }

  stop(): void {
    clearTimeout(this.#timer);
  }
}

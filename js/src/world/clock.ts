import { maxSpan, type UpdateHeader } from "./update.js";

/** How many complete updates may wait for those that they depend on. */
const maxClaims = 8;
/** For how many milliseconds one estimate of the world's start is gathered. */
const window = 5000;

/** What a client knows of the server's time, in milliseconds since the start of its world. */
export class ServerClock {
  /** The latest tick that any message has told of, and its time. */
  tick: number;
  heard = 0;
  /** What `heard` was before that. */
  heardBefore = 0;
  /** The time up to which every change has arrived. An object that no later message has named stood still until then. */
  through = 0;
  /** The time of the message at hand. */
  applying = 0;
  /** Whether a message is at hand. */
  inMessage = false;
  #batchTime: number;

  /** The numbers of the latest updates that were applied, each at its own place in a ring. */
  readonly #applied = new Float64Array(2 * maxSpan);
  #claims: UpdateHeader[] = [];

  /** When the world began by this machine's clock, if the promptest tick had taken no time to come. */
  #origin: number;
  #nextOrigin = Number.POSITIVE_INFINITY;
  #windowEnd = 0;
  #lastReading = 0;

  constructor(tick: number, time: number) {
    this.tick = tick;
    this.#batchTime = time;
    this.#origin = performance.now() - time;
  }

  /** Estimates the time on the server now. It never runs backward. */
  read(roundTrip: number): number {
    this.#lastReading = Math.max(this.#lastReading, performance.now() - this.#origin + roundTrip / 2);
    return this.#lastReading;
  }

  /** A batch has the time of the last one, unless it says otherwise. */
  beginBatch(tick: number): void {
    this.tick = Math.max(this.tick, tick);
    this.applying = this.#batchTime;
  }

  hearBatch(time: number): void {
    this.#batchTime = time;
    this.hear(this.tick, time);
  }

  hear(tick: number, time: number): void {
    this.tick = Math.max(this.tick, tick);
    this.applying = time;
    if (time <= this.heard) return;
    this.heardBefore = this.heard;
    this.heard = time;
    const now = performance.now();
    this.#nextOrigin = Math.min(this.#nextOrigin, now - time);
    this.#origin = Math.min(this.#origin, now - time);
    if (now < this.#windowEnd) return;
    this.#origin = this.#nextOrigin; // so that the two clocks cannot drift apart
    this.#nextOrigin = Number.POSITIVE_INFINITY;
    this.#windowEnd = now + window;
  }

  /** Records an update of which every entry was applied. */
  record(header: UpdateHeader): void {
    this.#applied[header.number % this.#applied.length] = header.number;
    if (header.complete) this.#claims = [...this.#claims.slice(1 - maxClaims), header];
  }

  /** Moves `through` on to the complete updates that lack nothing. */
  advance(lastBatch: number): void {
    for (const { number, time, complete } of this.#claims) {
      if (complete && complete.batch <= lastBatch && this.#hasAll(number - complete.span, number)) {
        this.through = Math.max(this.through, time);
      }
    }
    this.#claims = this.#claims.filter((claim) => claim.time > this.through);
  }

  #hasAll(from: number, to: number): boolean {
    for (let number = from; number < to; number++) {
      if (this.#applied[number % this.#applied.length] !== number) return false;
    }
    return true;
  }
}

import { MalformedError } from "../bytes.js";
import { type Ack, type Envelope, maxAckDelay } from "./envelope.js";

/** How far above the first missing index the other end may send. */
const indexWindow = 4096;
/** How many of the latest envelopes can give a sample of the round trip. */
const timedCount = 256;

/** What has arrived from the other end. Times are in milliseconds. */
export class Arrivals {
  #highest = 0;
  #highestAt = 0;
  #mask = 0;
  #confirmed = 0;
  readonly #early = new Set<number>();

  record({ number, index }: Envelope, now: number): void {
    const ahead = number - this.#highest;
    if (ahead > 0) {
      const older = ahead < 32 ? this.#mask << ahead : 0;
      this.#mask = older | (this.#highest > 0 ? bit(ahead - 1) : 0);
      this.#highest = number;
      this.#highestAt = now;
    } else {
      this.#mask |= bit(-ahead - 1);
    }
    if (index === undefined) return;
    if (index < this.#confirmed || index >= this.#confirmed + indexWindow || this.#early.has(index)) {
      throw new MalformedError(`the index ${index} came twice, or too early`);
    }
    this.#early.add(index);
    while (this.#early.delete(this.#confirmed)) this.#confirmed++;
  }

  ack(now: number): Ack {
    const delay = this.#highest > 0 ? Math.min(Math.floor(now - this.#highestAt), maxAckDelay) : 0;
    return { highest: this.#highest, mask: this.#mask >>> 0, delay, confirmed: this.#confirmed };
  }
}

function bit(place: number): number {
  return place >= 0 && place < 32 ? 1 << place : 0;
}

/** What has been sent, and what the other end has said of it. */
export class Departures {
  /** The smoothed round trip, or 0 before the first sample. */
  roundTrip = 0;
  /** How many reliable envelopes have been sent. */
  sent = 0;
  /** How many of the first of those have arrived. */
  confirmed = 0;
  #lastNumber = 0;
  #highestAcked = 0;
  readonly #sentAt = new Float64Array(timedCount);

  /** Numbers the next envelope. */
  next(reliable: boolean, now: number): Pick<Envelope, "number" | "index"> {
    this.#lastNumber++;
    this.#sentAt[this.#lastNumber % timedCount] = now;
    return { number: this.#lastNumber, index: reliable ? this.sent++ : undefined };
  }

  acknowledge({ highest, delay, confirmed }: Ack, now: number): void {
    if (highest > this.#lastNumber || confirmed > this.sent) {
      throw new MalformedError("an acknowledgement of what was not sent");
    }
    this.confirmed = Math.max(this.confirmed, confirmed);
    if (highest <= this.#highestAcked) return;
    this.#highestAcked = highest;
    if (this.#lastNumber - highest >= timedCount) return;
    const sample = Math.max(now - (this.#sentAt[highest % timedCount] ?? now) - delay, 0.01);
    this.roundTrip = this.roundTrip === 0 ? sample : this.roundTrip + (sample - this.roundTrip) / 8;
  }
}

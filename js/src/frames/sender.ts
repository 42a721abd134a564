import { MalformedError } from "../bytes.js";
import { Queue } from "../queue.js";
import { Bundle } from "./bundle.js";
import {
  after,
  creditCost,
  creditWindow,
  isReliable,
  Kind,
  type Message,
  maxUnfragmented,
  start,
  usesCredit,
} from "./frame.js";

/** The reliable messages that wait on one channel, or the control messages. */
class Lane {
  readonly queue = new Queue<Message>();
  /** The cost of those messages. */
  queued = 0;
  next = start;
  sent = 0;
  credited = 0;
  /** The progress of the first message, if it travels in fragments. */
  fragments: { readonly id: number; offset: number } | undefined;

  get maySend(): boolean {
    return this.fragments !== undefined || this.sent - this.credited < creditWindow;
  }
}

/** Turns one connection's messages into bundles. The channels take turns. */
export class Sender {
  readonly #control = new Lane();
  readonly #channels: Lane[] = [];
  /** The lanes that hold something, in the order of their turns. */
  readonly #waiting = new Set<Lane>();
  readonly #grants = new Map<number, number>();
  #unreliable = new Queue<Message>();
  #lastFragmentID = 0;

  /** Whether every reliable message has been put in a bundle. */
  get idle(): boolean {
    return this.#waiting.size === 0;
  }

  /** Returns the cost of the reliable messages that wait with those of this kind and channel. */
  queued(kind: Kind, channel: number): number {
    return this.#lane(kind, channel).queued;
  }

  enqueue(wanted: Kind, channel: number, data: Uint8Array): void {
    const kind = data.length > maxUnfragmented ? reliableForm(wanted) : wanted;
    const lane = this.#lane(kind, channel);
    const message = { kind, channel, data, position: lane.next };
    lane.next = after(lane.next, kind);
    if (!isReliable(kind)) {
      this.#unreliable.push(message);
      return;
    }
    lane.queue.push(message);
    lane.queued += creditCost(data.length);
    this.#waiting.add(lane);
  }

  /** Queues a credit frame for the other end. */
  grant(channel: number, total: number): void {
    this.#grants.set(channel, total);
  }

  /** Takes a credit frame from the other end. */
  credit(channel: number, total: number): void {
    const lane = this.#lane(Kind.reliable, channel);
    if (total > lane.sent) throw new MalformedError("credit for more than was sent");
    lane.credited = Math.max(lane.credited, total);
  }

  nextReliable(capacity: number): Uint8Array | undefined {
    if (this.idle && this.#grants.size === 0) return undefined;
    const bundle = new Bundle(capacity);
    for (const [channel, total] of this.#grants) {
      if (bundle.addCredit(channel, total)) this.#grants.delete(channel);
    }
    for (const lane of [...this.#waiting]) {
      if (!this.#fill(bundle, lane)) continue;
      this.#waiting.delete(lane);
      if (lane.queue.length > 0) this.#waiting.add(lane);
    }
    return bundle.bytes();
  }

  nextUnreliable(capacity: number): Uint8Array | undefined {
    if (this.#unreliable.length === 0) return undefined;
    const bundle = new Bundle(capacity);
    for (let next = this.#unreliable.peek(); next && bundle.addMessage(next); next = this.#unreliable.peek()) {
      this.#unreliable.shift();
    }
    return bundle.bytes();
  }

  dropUnreliable(): void {
    this.#unreliable = new Queue();
  }

  #lane(kind: Kind, channel: number): Lane {
    if (kind === Kind.control) return this.#control;
    this.#channels[channel] ??= new Lane();
    return this.#channels[channel];
  }

  /** Moves what it can from a lane to a bundle, and reports whether that was anything. */
  #fill(bundle: Bundle, lane: Lane): boolean {
    let moved = false;
    for (let message = lane.queue.peek(); message && lane.maySend; message = lane.queue.peek()) {
      const begun = lane.fragments !== undefined;
      const fragmented = message.data.length > maxUnfragmented;
      if (!(fragmented ? this.#addFragment(bundle, lane, message) : bundle.addMessage(message))) break;
      moved = true;
      const cost = creditCost(message.data.length);
      if (!begun && usesCredit(message.kind)) lane.sent += cost;
      if (lane.fragments) break;
      lane.queue.shift();
      lane.queued -= cost;
    }
    return moved;
  }

  #addFragment(bundle: Bundle, lane: Lane, message: Message): boolean {
    const fragments = lane.fragments ?? { id: this.#lastFragmentID + 1, offset: 0 };
    const length = bundle.addFragment(message, fragments.id, fragments.offset);
    if (length === 0) return false;
    this.#lastFragmentID = Math.max(this.#lastFragmentID, fragments.id);
    fragments.offset += length;
    lane.fragments = fragments.offset < message.data.length ? fragments : undefined;
    return true;
  }
}

function reliableForm(kind: Kind): Kind {
  if (kind === Kind.unreliable) return Kind.reliable;
  return kind === Kind.unreliableSequenced ? Kind.reliableSequenced : kind;
}

import { MalformedError, noBytes, Reader } from "../bytes.js";
import type { Socket } from "../carriers/socket.js";
import { Condition, within } from "../condition.js";
import { CloseCode, ConnectionError, causeOf, messageOf } from "../errors.js";
import { Arrivals, Departures } from "./acks.js";
import { encodeEnvelope, Payload, parseEnvelope } from "./envelope.js";
import { encodeGoodbye, Notice, parseGoodbye } from "./notices.js";

const silenceLimit = 10_000;
/** A page that was frozen gets this long to read the messages that came meanwhile. */
const thawTime = 250;
const goodbyeWait = 1000;
/** The reliable envelopes that may be unconfirmed. */
const maxInFlight = 256;
/** With more bytes than this in the socket, an unreliable bundle would arrive stale. */
const maxBuffered = 8 << 10;
/** With more than this, the other end is not reading, and answers to it would only pile up. */
const maxBufferedForAcks = 1 << 20;

/** The layer above a {@link Link}. If a method throws, the link ends. */
export interface LinkUser {
  receiveBundle(bundle: Uint8Array, reliable: boolean): void;
  /** Takes any notice but Goodbye. */
  receiveNotice(kind: number, fields: Reader): void;
  nextBundle(reliable: boolean): Uint8Array | undefined;
  dropUnreliable(): void;
  /** Is called once, last. */
  ended(cause: ConnectionError): void;
}

/** Carries bundles and notices over a socket, and acknowledges those that come. */
export class Link {
  /** Is notified when something has been sent or confirmed, and when the link ends. */
  readonly progress = new Condition();
  cause: ConnectionError | undefined;
  readonly #socket: Socket;
  readonly #user: LinkUser;
  readonly #arrivals = new Arrivals();
  readonly #departures = new Departures();
  #heardAt = performance.now();
  #silenceTimer: ReturnType<typeof setTimeout> | undefined;
  #asked = false;
  #flushDue = false;
  #released = false;

  constructor(socket: Socket, user: LinkUser) {
    this.#socket = socket;
    this.#user = user;
    socket.onMessage = (bytes) => this.#receive(bytes);
    socket.onClose = (reason) => this.drop(new ConnectionError(CloseCode.Reset, reason));
  }

  get roundTrip(): number {
    return this.#departures.roundTrip;
  }

  get silence(): number {
    return performance.now() - this.#heardAt;
  }

  /** Is called when the socket has opened. */
  start(hello: readonly Uint8Array[]): void {
    if (this.cause) return;
    this.#heardAt = performance.now();
    this.#watchSilence(false);
    for (const part of hello) this.#send(Payload.notice, part);
  }

  /** Has the link ask for bundles once the code that is running has returned, so that its calls share them. */
  wake(): void {
    if (this.#flushDue) return;
    this.#flushDue = true;
    queueMicrotask(() => this.#flush());
  }

  /** Waits until all that is reliable and has been sent so far has arrived, or the socket is closed. */
  confirmation(): Promise<void> {
    const { sent } = this.#departures;
    return this.progress.until(() => this.#departures.confirmed >= sent || this.#released);
  }

  /** Ends the link, and tells the other end why. */
  async close(cause: ConnectionError): Promise<void> {
    if (this.cause) return;
    this.#send(Payload.notice, encodeGoodbye(cause));
    this.#end(cause);
    await within(this.confirmation(), goodbyeWait, () => undefined);
    this.drop(cause);
  }

  /** Ends the link without a word. */
  drop(cause: ConnectionError): void {
    if (this.#released) return;
    this.#released = true;
    this.#socket.close();
    this.#end(cause);
    this.progress.notify();
  }

  #end(cause: ConnectionError): void {
    if (this.cause) return;
    this.cause = cause;
    clearTimeout(this.#silenceTimer);
    this.#user.ended(cause);
    this.progress.notify();
  }

  #watchSilence(overdue: boolean): void {
    const left = silenceLimit - this.silence;
    if (left <= 0 && overdue) {
      this.drop(new ConnectionError(CloseCode.Timeout, `nothing came for ${silenceLimit / 1000} s`));
      return;
    }
    this.#silenceTimer = setTimeout(() => this.#watchSilence(left <= 0), Math.max(left, thawTime));
  }

  #receive(bytes: Uint8Array | undefined): void {
    const isPadding = bytes?.length === 1;
    if (this.#released || isPadding) return;
    try {
      if (!bytes) throw new MalformedError("a message is not binary");
      this.#heardAt = performance.now();
      const envelope = parseEnvelope(bytes);
      this.#arrivals.record(envelope, this.#heardAt);
      if (envelope.ack) this.#departures.acknowledge(envelope.ack, this.#heardAt);
      this.#asked ||= envelope.ask;
      if (!this.cause) this.#handOn(envelope.kind, envelope.payload);
    } catch (error) {
      void this.close(causeOf(error));
    }
    this.wake();
  }

  #handOn(kind: Payload, payload: Uint8Array): void {
    if (kind === Payload.none) return;
    if (kind !== Payload.notice) {
      this.#user.receiveBundle(payload, kind === Payload.reliableBundle);
      return;
    }
    const fields = new Reader(payload);
    const notice = fields.u8();
    if (notice !== Notice.goodbye) {
      this.#user.receiveNotice(notice, fields);
      return;
    }
    const cause = parseGoodbye(fields);
    this.#end(cause);
    this.#send(Payload.none, noBytes);
    this.drop(cause);
  }

  #flush(): void {
    this.#flushDue = false;
    // The socket is measured first, or the bundles of this flush would count against each other.
    if (this.#socket.buffered(false) > maxBuffered) this.#user.dropUnreliable();
    while (!this.cause && this.#departures.sent - this.#departures.confirmed < maxInFlight) {
      const bundle = this.#user.nextBundle(true);
      if (!bundle) break;
      this.#send(Payload.reliableBundle, bundle);
    }
    while (!this.cause) {
      const bundle = this.#user.nextBundle(false);
      if (!bundle) break;
      this.#send(Payload.unreliableBundle, bundle);
    }
    if (this.#asked && this.#socket.buffered(false) < maxBufferedForAcks) this.#send(Payload.none, noBytes);
    this.progress.notify();
  }

  #send(kind: Payload, payload: Uint8Array): void {
    if (this.#released) return;
    const now = performance.now();
    const reliable = kind >= Payload.reliableBundle;
    const envelope = encodeEnvelope({
      ...this.#departures.next(reliable, now),
      kind,
      payload,
      ask: kind === Payload.notice,
      ack: this.#arrivals.ack(now),
      clock: kind === Payload.none || kind === Payload.notice ? BigInt(Date.now()) * 1000n : undefined,
    });
    this.#asked = false;
    try {
      this.#socket.send(envelope, reliable);
    } catch (error) {
      // A data channel refuses to send as soon as it is closing, while a Goodbye may still wait to be read.
      if (reliable) setTimeout(() => this.#socket.onClose(messageOf(error)), thawTime);
    }
  }
}

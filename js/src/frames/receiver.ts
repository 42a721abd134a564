import { copyOf, MalformedError, Reader } from "../bytes.js";
import { CloseCode, ConnectionError } from "../errors.js";
import {
  after,
  compare,
  creditCost,
  creditFrame,
  creditWindow,
  fragmentFrame,
  isReliable,
  Kind,
  type Message,
  maxMessageSize,
  maxUnfragmented,
  readPosition,
  usesCredit,
} from "./frame.js";
import { Order } from "./order.js";

/** The memory that a connection's unfinished and waiting messages may take. */
const maxHeld = 64 << 20;
/** What an engine spends on a message, besides its bytes. */
const messageOverhead = 300;
/** The cost of the unreliable messages that may wait on one channel. Further ones are dropped. */
const maxBacklog = 1 << 20;

export interface Sink {
  /** Takes a message that may run. {@link Receiver.release} must follow. */
  deliver(message: Message): void;
  /** The other end has finished with this much of what was sent on a channel. */
  credit(channel: number, total: number): void;
  /** This end has finished with this much, and the other should hear of it. */
  grant(channel: number, total: number): void;
}

/** What one channel holds, in the costs that credit counts. */
interface Account {
  readonly order: Order;
  received: number;
  released: number;
  granted: number;
  backlog: number;
}

/** Turns one connection's bundles into messages. After it throws, the connection must end. */
export class Receiver {
  readonly #sink: Sink;
  readonly #accounts: Account[] = [];
  readonly #unfinished = new Map<number, { readonly message: Message; missing: number }>();
  #held = 0;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  receive(bundle: Uint8Array, reliable: boolean): void {
    const reader = new Reader(bundle);
    while (reader.remaining > 0) {
      const head = reader.u8();
      const kind = head >> 5;
      const channel = head & 0x1f;
      if (isReliable(kind) !== reliable) throw new MalformedError("a frame is in the wrong lane");
      if (kind === creditFrame) this.#sink.credit(channel, reader.varint());
      else if (kind === fragmentFrame) this.#readFragment(reader, channel);
      else this.#readRun(reader, kind as Kind, channel);
    }
  }

  /** Returns the memory and the credit of a message that was delivered. */
  release({ kind, channel, data }: Message): void {
    const account = this.#account(channel);
    this.#held -= data.length + messageOverhead;
    if (!isReliable(kind)) account.backlog -= creditCost(data.length);
    if (!usesCredit(kind)) return;
    account.released += creditCost(data.length);
    if (account.released - account.granted < creditWindow / 4) return;
    account.granted = account.released;
    this.#sink.grant(channel, account.granted);
  }

  #readRun(reader: Reader, kind: Kind, channel: number): void {
    for (let position = readPosition(reader, kind); reader.remaining > 0; position = after(position, kind)) {
      const size = reader.varint() - 1;
      if (size < 0) return;
      const data = reader.take(size);
      if (!isReliable(kind) && this.#account(channel).backlog >= maxBacklog) continue;
      this.#reserve(kind, channel, size);
      // A copy, so that a small message that waits does not keep its whole bundle.
      this.#arrive({ kind, channel, position, data: copyOf(data) });
    }
  }

  #readFragment(reader: Reader, channel: number): void {
    const kind = reader.u8() as Kind;
    if (kind > Kind.control || !isReliable(kind)) throw new MalformedError(`a fragment has the kind ${kind}`);
    const id = reader.varint();
    const position = readPosition(reader, kind);
    const size = reader.varint(maxMessageSize);
    const offset = reader.varint(size);
    const piece = reader.prefixed(size - offset);
    if (size <= maxUnfragmented || piece.length === 0) throw new MalformedError("a fragment is too small");

    let unfinished = this.#unfinished.get(id);
    if (!unfinished) {
      this.#reserve(kind, channel, size);
      unfinished = { message: { kind, channel, position, data: new Uint8Array(size) }, missing: size };
      this.#unfinished.set(id, unfinished);
    }
    const { message } = unfinished;
    const same = message.kind === kind && message.channel === channel && compare(message.position, position) === 0;
    if (!same || message.data.length !== size || piece.length > unfinished.missing) {
      throw new MalformedError("the fragments of a message disagree");
    }
    message.data.set(piece, offset);
    unfinished.missing -= piece.length;
    if (unfinished.missing > 0) return;
    this.#unfinished.delete(id);
    this.#arrive(message);
  }

  #reserve(kind: Kind, channel: number, size: number): void {
    const account = this.#account(channel);
    if (!isReliable(kind)) account.backlog += creditCost(size);
    if (usesCredit(kind)) account.received += creditCost(size);
    // The sender may begin a message of any size while it has any credit left.
    if (account.received - account.granted > creditWindow + creditCost(maxMessageSize)) {
      throw new MalformedError(`channel ${channel} is past its credit`);
    }
    this.#held += size + messageOverhead;
    if (this.#held > maxHeld) {
      throw new ConnectionError(CloseCode.OverLimit, `the messages that wait take over ${maxHeld} bytes`);
    }
  }

  #arrive(message: Message): void {
    if (message.kind === Kind.control) this.#sink.deliver(message);
    else this.#account(message.channel).order.arrive(message);
  }

  #account(channel: number): Account {
    this.#accounts[channel] ??= {
      order: new Order(
        (message) => this.#sink.deliver(message),
        (message) => this.release(message),
      ),
      received: 0,
      released: 0,
      granted: 0,
      backlog: 0,
    };
    return this.#accounts[channel];
  }
}

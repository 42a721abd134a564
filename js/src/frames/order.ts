import { MalformedError } from "../bytes.js";
import { after, compare, isSequenced, Kind, type Message, start } from "./frame.js";

/** Puts one channel's messages in the order in which they may run. */
export class Order {
  readonly #deliver: (message: Message) => void;
  readonly #drop: (message: Message) => void;
  /** The count of the ordered message that is due. */
  #due = 0;
  /** Sequenced messages before this have been overtaken. */
  #floor = start;
  // Early arrivals, by the count of the ordered messages before them.
  readonly #ordered = new Map<number, Message>();
  readonly #sequenced = new Map<number, Message[]>();

  constructor(deliver: (message: Message) => void, drop: (message: Message) => void) {
    this.#deliver = deliver;
    this.#drop = drop;
  }

  arrive(message: Message): void {
    const count = message.position.ordered;
    if (message.kind === Kind.reliableOrdered) {
      if (count < this.#due || this.#ordered.has(count)) throw new MalformedError("an ordered message came twice");
      this.#ordered.set(count, message);
      this.#passWhatIsDue();
    } else if (isSequenced(message.kind) && count > this.#due) {
      const early = this.#sequenced.get(count) ?? [];
      early.push(message);
      this.#sequenced.set(count, early);
    } else {
      this.#pass(message);
    }
  }

  #passWhatIsDue(): void {
    for (let message = this.#ordered.get(this.#due); message; message = this.#ordered.get(this.#due)) {
      this.#ordered.delete(this.#due);
      this.#due++;
      this.#pass(message);
      const early = this.#sequenced.get(this.#due) ?? [];
      this.#sequenced.delete(this.#due);
      for (const sequenced of early.sort((a, b) => compare(a.position, b.position))) this.#pass(sequenced);
    }
  }

  #pass(message: Message): void {
    if (isSequenced(message.kind) && compare(message.position, this.#floor) < 0) {
      this.#drop(message);
      return;
    }
    const next = after(message.position, message.kind);
    if (compare(next, this.#floor) > 0) this.#floor = next;
    this.#deliver(message);
  }
}

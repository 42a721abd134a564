import { fromUtf8, MalformedError, toUtf8 } from "../bytes.js";
import { isSequenced, Kind } from "../frames/frame.js";
import { type Call, maxName } from "./messages.js";

const maxIndex = 2047;
const maxTotal = 65_536;

export function encodeName(name: string): Uint8Array {
  const bytes = toUtf8(name);
  if (bytes.length === 0 || bytes.length > maxName) throw new RangeError(`a name has 1 to ${maxName} bytes`);
  return bytes;
}

interface Sent {
  readonly index: number;
  readonly bytes: Uint8Array;
  bound: boolean;
  /** The channels on which a reliable ordered call has carried the name. */
  readonly channels: Set<number>;
}

/** The names that this end has called, and what the other end knows of them. */
export class SentNames {
  readonly #byName = new Map<string, Sent>();
  readonly #byIndex: Sent[] = [];
  #total = 0;

  /** Returns how a call of this kind must give a name. If the call is sent, {@link sent} must follow. */
  fields(name: string, kind: Kind, channel: number): Pick<Call, "index" | "name"> {
    const entry = this.#byName.get(name) ?? this.#add(name);
    const follows = (kind === Kind.reliableOrdered || isSequenced(kind)) && entry.channels.has(channel);
    return { index: entry.index, name: entry.bound || follows ? undefined : entry.bytes };
  }

  sent(name: string, kind: Kind, channel: number): void {
    if (kind === Kind.reliableOrdered) this.#byName.get(name)?.channels.add(channel);
  }

  bound(index: number): void {
    const entry = this.#byIndex[index - 1];
    if (entry) entry.bound = true;
  }

  #add(name: string): Sent {
    const bytes = encodeName(name);
    const hasRoom = this.#byIndex.length < maxIndex && this.#total + bytes.length <= maxTotal;
    const entry = { index: hasRoom ? this.#byIndex.length + 1 : 0, bytes, bound: false, channels: new Set<number>() };
    if (hasRoom) {
      this.#total += bytes.length;
      this.#byIndex.push(entry);
      this.#byName.set(name, entry);
    }
    return entry;
  }
}

/** The names that the other end has given indexes. */
export class ReceivedNames {
  readonly #byIndex = new Map<number, string>();
  readonly #onBind: (index: number) => void;
  #total = 0;

  constructor(onBind: (index: number) => void) {
    this.#onBind = onBind;
  }

  /** Returns a call's name, or undefined if it has only an index that stands for none. */
  resolve({ index, name: bytes }: Call): string | undefined {
    const known = this.#byIndex.get(index);
    if (!bytes) return known;
    const name = fromUtf8(bytes);
    if (index === 0 || name === known) return name;
    this.#total += bytes.length;
    if (known !== undefined) throw new MalformedError(`the index ${index} has a second name`);
    if (index > maxIndex || this.#total > maxTotal) throw new MalformedError("too many names have an index");
    this.#byIndex.set(index, name);
    this.#onBind(index);
    return name;
  }
}

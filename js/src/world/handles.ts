import { MalformedError } from "../bytes.js";
import type { Message, Reference } from "./piece.js";
import type { Replica } from "./replica.js";
import { Source } from "./shape.js";
import type { Store } from "./store.js";

/** The numbers by which a server names objects on one connection. */
export class Handles {
  readonly #bound = new Map<number, Replica>();

  /** Returns the object that had the handle at a version. */
  at(handle: number, version: number): Replica | undefined {
    const replica = this.#bound.get(handle);
    return replica && replica.boundAt <= version ? replica : undefined;
  }

  bind(replica: Replica, handle: number, version: number): void {
    if (this.#bound.has(handle)) throw new MalformedError("it binds a handle that is in use");
    this.#bound.set(handle, replica);
    replica.handle = handle;
    replica.boundAt = version;
  }

  free(replica: Replica): void {
    if (this.#bound.get(replica.handle) === replica) this.#bound.delete(replica.handle);
  }
}

/** Reads batches or an update, whose references go by the handles as they were at its version. */
export class MessageReader extends Source implements Message {
  tick = 0;
  version = 0;
  dangling = false;
  readonly #handles: Handles;
  readonly #store: Store;

  constructor(data: Uint8Array, handles: Handles, store: Store) {
    super(data, store.budget);
    this.#handles = handles;
    this.#store = store;
  }

  readClock(): void {
    this.tick = this.natural();
    this.version = this.tick + this.natural();
  }

  bound(handle: number): Replica | undefined {
    return this.#handles.at(handle, this.version);
  }

  reference(): Replica | Exclude<Reference, object> {
    const form = this.bits(2);
    if (form === 0) return null;
    if (form === 2) return this.#store.byId.get(this.varint());
    if (form === 3) throw new MalformedError("a reference has an unknown form");
    const replica = this.bound(this.count());
    this.dangling ||= !replica;
    return replica;
  }
}

import { Listeners } from "../events.js";
import type { Fields, Value } from "../values/value.js";
import type { Ending, WorldNode } from "./node.js";

/** The listeners to one field of a type. */
export class FieldListeners {
  readonly change = new Listeners<[object: Fields, old: Value]>();
  readonly added = new Listeners<[object: Fields, key: Value, element: Value]>();
  readonly changed = new Listeners<[object: Fields, key: Value, element: Value, old: Value]>();
  readonly removed = new Listeners<[object: Fields, key: Value, old: Value]>();

  get hasElementListeners(): boolean {
    return this.added.size + this.changed.size + this.removed.size > 0;
  }
}

/** The listeners to one type. */
export class TypeListeners {
  readonly spawn = new Listeners<[object: Fields, node: WorldNode]>();
  readonly despawn = new Listeners<[object: Fields, ending: Ending]>();
  readonly owner = new Listeners<[object: Fields, old: number]>();
  readonly parent = new Listeners<[object: Fields, old: WorldNode | null]>();
  readonly #fields = new Map<string, FieldListeners>();
  readonly #calls = new Map<string, Listeners<[object: Fields, ...args: Value[]]>>();

  field(name: string): FieldListeners {
    return getOrAdd(this.#fields, name, () => new FieldListeners());
  }

  call(name: string): Listeners<[object: Fields, ...args: Value[]]> {
    return getOrAdd(this.#calls, name, () => new Listeners());
  }
}

/** A world's listeners. They go by name, so that they can come before the server's types do, and outlast them. */
export class Subscriptions {
  readonly #types = new Map<string, TypeListeners>();

  of(type: string): TypeListeners {
    return getOrAdd(this.#types, type, () => new TypeListeners());
  }
}

export function getOrAdd<K, V>(map: Map<K, V>, key: K, make: () => V): V {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}

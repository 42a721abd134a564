import type { Integer } from "../bytes.js";

/** A networked object's ID. */
export type ID = Integer;

/** What arrives. docs/javascript.md says which Go type becomes which. */
export type Value =
  | null
  | boolean
  | number
  | bigint
  | string
  | Uint8Array
  | Date
  | Ref
  | Extension
  | Value[]
  | Map<Value, Value>
  | Fields;

/** A struct, a networked object, or a map whose keys are all strings. */
export interface Fields {
  [name: string]: Value;
}

/** A networked object, by its ID alone. Objects arrive so on a connection that has no world. */
export class Ref {
  readonly id: ID;

  constructor(id: ID) {
    this.id = id;
  }
}

/** A MessagePack extension that is neither a time nor a networked object. */
export class Extension {
  /** From -128 to 127. */
  readonly type: number;
  readonly data: Uint8Array;

  constructor(type: number, data: Uint8Array) {
    this.type = type;
    this.data = data;
  }
}

/** One value that is encoded already, and is sent as it is. */
export class Raw {
  readonly bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
  }
}

/** Turns networked objects into IDs, and back. */
export interface Objects {
  /** Returns undefined for a plain value, and null for a networked object that has gone, which travels as nil. */
  idOf(value: object): ID | null | undefined;
  /** An ID that is not known arrives as null. */
  find(id: ID): object | null | undefined;
}

export const referenceExtension = 79;
export const timeExtension = -1;

/** The deepest nesting of arrays and maps, as in Go's default `codec.Limits`. */
export const maxDepth = 64;

/** Sets an own property, even if its name is `__proto__`, which an assignment would take for the prototype. */
export function setField<T>(fields: Record<string, T>, name: string, value: T): void {
  if (name in Object.prototype) {
    Object.defineProperty(fields, name, { value, enumerable: true, writable: true, configurable: true });
  } else {
    fields[name] = value;
  }
}

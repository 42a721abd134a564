import type { Api, ArgumentsOf } from "../api.js";

export type TypeName<A extends Api> = keyof A["types"] & string;

export type ObjectOf<A extends Api, Name extends TypeName<A>> = A["types"][Name] & object;

/** Any of a world's objects. */
export type AnyObject<A extends Api> = ObjectOf<A, TypeName<A>>;

/** The name of the type whose objects are T. */
export type NameOf<A extends Api, T> = {
  [Name in TypeName<A>]: [T, A["types"][Name]] extends [A["types"][Name], T] ? Name : never;
}[TypeName<A>];

/** What a table of the declarations has for a type, or Otherwise if there is no such table. */
type Declared<A, Table extends string, Name, Otherwise> =
  A extends Record<Table, infer Entries> ? (Name extends keyof Entries ? Entries[Name] : never) : Otherwise;

type AnyCalls = Record<string, (...args: unknown[]) => unknown>;

export type ServerCalls<A extends Api, T> = Declared<A, "serverCalls", NameOf<A, T>, AnyCalls>;

export type ClientCalls<A extends Api, Name> = Declared<A, "clientCalls", Name, AnyCalls>;

export type InputOf<A extends Api, Name> = Declared<A, "inputs", Name, unknown>;

/** The names in a table, of which `never` has none. */
export type NamesIn<Table> = [Table] extends [never] ? never : keyof Table & string;

export type CallArguments<Calls, Name> = ArgumentsOf<Calls[Name & keyof Calls]>;

/** The keys and the elements of a map or a list. */
export type KeyOf<Collection> =
  Collection extends Map<infer Key, unknown> ? Key : Collection extends ArrayLike<unknown> ? number : unknown;

export type ElementOf<Collection> =
  Collection extends Map<unknown, infer Element>
    ? Element
    : Collection extends ArrayLike<infer Element>
      ? Element
      : unknown;

/** The names of T's fields that are, or may be, maps or lists. */
export type CollectionName<T> = {
  [Name in keyof T & string]: unknown extends T[Name]
    ? Name
    : T[Name] extends Map<unknown, unknown> | readonly unknown[] | Uint8Array
      ? Name
      : never;
}[keyof T & string];

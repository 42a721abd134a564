import { type Integer, MalformedError } from "../bytes.js";
import type { Fields, Value } from "../values/value.js";

/** A map in which a server describes something. A member that is left out is zero, and one of another type an error. */
export class Description {
  readonly #members: Fields;

  constructor(value: Value | undefined) {
    if (!value || Object.getPrototypeOf(value) !== Object.prototype)
      throw new MalformedError("a description is no map");
    this.#members = value as Fields;
  }

  static list(value: Value | undefined): Description[] {
    if (!Array.isArray(value)) throw new MalformedError("some descriptions are no list");
    return value.map((element) => new Description(element));
  }

  has(name: string): boolean {
    return Object.hasOwn(this.#members, name);
  }

  #typed<T extends Value>(name: string, zero: T): T {
    const value = this.#members[name] ?? zero;
    if (typeof value !== typeof zero) throw new MalformedError(`the ${name} of a description is no ${typeof zero}`);
    return value as T;
  }

  flag(name: string): boolean {
    return this.#typed<boolean>(name, false);
  }

  text(name: string): string {
    return this.#typed<string>(name, "");
  }

  number(name: string): number {
    return this.#typed<number>(name, 0);
  }

  whole(name: string, least: number, most: number): number {
    const value = this.number(name);
    if (Number.isInteger(value) && value >= least && value <= most) return value;
    throw new MalformedError(`the ${name} of a description is ${value}, and not from ${least} to ${most}`);
  }

  integer(name: string): Integer {
    const value = this.#members[name];
    return typeof value === "bigint" ? value : this.number(name);
  }

  child(name: string): Description {
    return new Description(this.#members[name]);
  }

  children(name: string): Description[] {
    return Description.list(this.#members[name] ?? []);
  }

  /** Returns the name of something that becomes a property, which can then be set by plain assignment. */
  propertyName(): string {
    const name = this.text("name");
    if (name.split(".").includes("__proto__")) throw new MalformedError("a field is named __proto__");
    return name;
  }
}

import { fromUtf8, MalformedError, toUtf8 } from "../bytes.js";
import { decode } from "../values/decode.js";
import { encode } from "../values/encode.js";
import type { Fields, ID, Value } from "../values/value.js";
import { cost } from "./budget.js";
import type { Description } from "./description.js";
import { angleShape, floatShape, integerShape, quantisedShape } from "./numbers.js";
import { quaternionShape } from "./quaternion.js";
import { misfit, type Shape } from "./shape.js";

/** The most elements in a list or an array. A field takes at most 4 MiB on the server. */
export const maxLength = 4 << 20;

/** Makes the shape of each kind, in the order of their numbers on the wire. */
const kinds: ((described: Description) => Shape)[] = [
  () => boolShape,
  (described) => integerShape(described, true),
  (described) => integerShape(described, false),
  floatShape,
  quantisedShape,
  () => stringShape,
  () => refShape,
  arrayShape,
  structShape,
  opaqueShape,
  angleShape,
  (described) => quaternionShape(described, onlyMember(described)),
];

export function parseShape(described: Description): Shape {
  const make = kinds[described.number("kind")];
  if (!make) throw new MalformedError("a value is of an unknown kind");
  return make(described);
}

function onlyMember(described: Description): Shape {
  const [member] = described.children("members");
  if (!member) throw new MalformedError("an array or a quaternion has no member");
  return parseShape(member);
}

const boolShape: Shape = {
  cost: cost.scalar,
  zero: () => false,
  read: (source) => source.bit(),
  write(sink, value) {
    if (typeof value !== "boolean") throw misfit(value, "a boolean");
    sink.bit(value);
  },
};

const stringShape: Shape = {
  cost: cost.scalar,
  zero: () => "",
  read(source) {
    const bytes = source.blob();
    source.spend(cost.scalar + 2 * bytes.length);
    return fromUtf8(bytes);
  },
  write(sink, value) {
    if (typeof value !== "string") throw misfit(value, "a string");
    sink.blob(toUtf8(value));
  },
};

const refShape: Shape = {
  cost: cost.scalar,
  zero: () => null,
  read: (source) => source.nextRef(),
  write(sink, value) {
    const id = value === null ? null : sink.objects.idOf(Object(value));
    if (id === undefined) throw misfit(value, "one of the world's objects, or null");
    sink.refs.push(id ?? 0);
  },
};

function arrayShape(described: Description): Shape {
  const length = described.whole("len", 1, maxLength);
  const element = onlyMember(described);
  return {
    cost: cost.container + length * element.cost,
    zero: () => Array.from({ length }, element.zero),
    read(source) {
      const array: Value[] = [];
      while (array.length < length) array.push(element.read(source));
      return array;
    },
    write(sink, value) {
      if (!Array.isArray(value) || value.length !== length) throw misfit(value, `an array of ${length}`);
      for (const each of value) element.write(sink, each);
    },
  };
}

function structShape(described: Description): Shape {
  const members = described
    .children("members")
    .map((member) => ({ name: member.propertyName(), ...parseShape(member) }));
  if (members.length === 0) throw new MalformedError("a struct has no members");
  const build = (make: (shape: Shape) => Value) => {
    const struct: Fields = {};
    for (const member of members) struct[member.name] = make(member);
    return struct;
  };
  return {
    cost: members.reduce((sum, member) => sum + cost.scalar + member.cost, cost.container),
    zero: () => build((member) => member.zero()),
    read: (source) => build((member) => member.read(source)),
    write(sink, value) {
      for (const member of members) member.write(sink, memberOf(value, member.name));
    },
  };
}

export function memberOf(struct: unknown, name: string): unknown {
  const member = (struct as Fields | null | undefined)?.[name];
  if (member === undefined) throw misfit(struct, `an object with ${JSON.stringify(name)}`);
  return member;
}

/** An opaque value is MessagePack, in which an object goes by its place among the value's references. */
function opaqueShape(described: Description): Shape {
  const hasRefs = described.flag("refs");
  return {
    cost: cost.scalar,
    zero: () => null,
    read(source) {
      const refs: (Fields | null)[] = [];
      for (let left = hasRefs ? source.count() : 0; left > 0; left--) refs.push(source.nextRef());
      const value = decode(source.blob(), { find: (place) => refs[Number(place) - 1], idOf: () => undefined });
      source.spend(costOf(value, new Set(refs)));
      return value;
    },
    write(sink, value) {
      const ids: ID[] = [];
      const idOf = (object: object) => {
        const id = sink.objects.idOf(object);
        return id && ids.push(id);
      };
      const bytes = encode(value, { idOf, find: () => undefined });
      if (hasRefs) sink.count(ids.length);
      sink.refs.push(...ids);
      sink.blob(bytes);
    },
  };
}

/** Estimates the memory of a value that has just been decoded, but for the objects that it refers to. */
function costOf(value: Value, refs: Set<Value>): number {
  if (typeof value === "string") return cost.scalar + 2 * value.length;
  if (typeof value !== "object" || value === null || refs.has(value)) return cost.scalar;
  if (value instanceof Uint8Array) return cost.buffer + value.length;
  const parts: Value[] = Array.isArray(value) ? value : [...(value instanceof Map ? value : Object.entries(value))];
  return parts.reduce<number>(
    (sum, part) => sum + costOf(part, refs),
    value instanceof Map ? cost.buffer : cost.container,
  );
}

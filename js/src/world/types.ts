import { MalformedError } from "../bytes.js";
import { cost } from "./budget.js";
import type { Description } from "./description.js";
import type { Shape } from "./shape.js";
import { maxLength, parseShape } from "./shapes.js";
import type { FieldListeners, Subscriptions, TypeListeners } from "./subscriptions.js";

const uintKind = 2;
/** Bool, int, uint, float, quantised and angle. */
const scalarKinds = [0, 1, uintKind, 3, 4, 10];

/** A shape at the top of a value, which says whether a list of references comes first. */
export interface Packing {
  readonly shape: Shape;
  readonly refs: boolean;
}

/** How a field, or a member of one, is divided into parts that are sent on their own. */
export type Layout = {
  readonly name: string;
  /** Whether it can refer to objects. */
  readonly refs: boolean;
  /** About the memory of its zero value. */
  readonly cost: number;
} & (
  | { readonly kind: "single"; readonly value: Packing }
  /** The length is 0 unless it is fixed. */
  | { readonly kind: "list" | "bytes"; readonly value: Packing; readonly length: number }
  | { readonly kind: "map"; readonly key: Packing; readonly value: Packing }
  | { readonly kind: "struct"; readonly members: readonly Layout[] }
);

export interface Field {
  readonly name: string;
  readonly layout: Layout;
  /** Its shape, if it is a number or a boolean that is not smooth. Only the object has to hold such a value. */
  readonly scalar: Shape | undefined;
  /** Its smooth tag, or "". */
  readonly smooth: string;
  readonly listeners: FieldListeners;
}

export interface DeclaredCall {
  /** The name that travels. */
  readonly function: string;
  readonly toServer: boolean;
  readonly unreliable: boolean;
  readonly hasResult: boolean;
}

/** What a type's Move takes. */
export interface InputType {
  readonly signature: string;
  readonly fields: readonly Layout[];
}

/** A struct that the server has registered. */
export interface ObjectType {
  readonly name: string;
  readonly fields: readonly Field[];
  readonly calls: ReadonlyMap<string, DeclaredCall>;
  readonly input: InputType | undefined;
  /** Whether any field can refer to objects. */
  readonly refs: boolean;
  /** About the memory of an object whose fields are zero. */
  readonly cost: number;
  readonly listeners: TypeListeners;
}

/** Makes a type from the two descriptions of it in a welcome: how it is packed, and its entry in the guide. */
export function parseType(packed: Description, guide: Description, subscriptions: Subscriptions): ObjectType {
  const name = packed.text("name");
  const listeners = subscriptions.of(name);
  const guides = guide.children("fields");
  const fields = packed.children("fields").map((described, i): Field => {
    const layout = parseLayout(described);
    const smooth = guides[i]?.text("smooth") ?? "";
    const isScalar =
      layout.kind === "single" && !smooth && scalarKinds.includes(described.child("value").number("kind"));
    const scalar = isScalar ? layout.value.shape : undefined;
    return { name: layout.name, layout, scalar, smooth, listeners: listeners.field(layout.name) };
  });
  const calls = guide.children("calls").map((call): [string, DeclaredCall] => [
    call.text("name"),
    {
      function: `replica.${name}.${call.text("name")}`,
      toServer: call.text("kind") === "server",
      unreliable: call.flag("unreliable"),
      hasResult: call.has("result"),
    },
  ]);
  return {
    name,
    fields,
    calls: new Map(calls),
    refs: fields.some((field) => field.layout.refs),
    input: guide.has("input") ? parseInput(guide.child("input")) : undefined,
    cost: fields.reduce((sum, field) => sum + field.layout.cost, cost.object),
    listeners,
  };
}

function parseInput(described: Description): InputType {
  return { signature: described.text("signature"), fields: described.children("fields").map(parseLayout) };
}

function parsePacking(described: Description): Packing {
  return { shape: parseShape(described), refs: described.flag("refs") };
}

export function parseLayout(described: Description): Layout {
  const name = described.propertyName();
  const kind = (["single", "list", "map", "struct"] as const)[described.whole("layout", 0, 3)];
  if (kind === "struct") {
    const members = described.children("members").map(parseLayout);
    if (members.length === 0) throw new MalformedError("a struct has no members");
    const total = members.reduce((sum, member) => sum + member.cost, cost.field);
    return { kind, name, members, refs: members.some((member) => member.refs), cost: total };
  }
  const element = described.child("value");
  const value = parsePacking(element);
  if (kind === "map") {
    const key = parsePacking(described.child("key"));
    return { kind, name, key, value, refs: key.refs || value.refs, cost: cost.field + 2 * cost.buffer };
  }
  if (kind === "list") {
    const length = described.whole("len", 0, maxLength);
    const bytes = element.number("kind") === uintKind && element.number("bits") === 8;
    const total = cost.field + 2 * cost.buffer + length * (bytes ? 2 : value.shape.cost);
    return { kind: bytes ? "bytes" : "list", name, value, length, refs: value.refs, cost: total };
  }
  return { kind: "single", name, value, refs: value.refs, cost: cost.field + value.shape.cost };
}

import { toHex } from "../bytes.js";
import type { Fields, Value } from "../values/value.js";
import { type Budget, cost } from "./budget.js";
import { Source } from "./shape.js";
import type { Packing } from "./types.js";

/** An object that values can refer to. */
export interface Target {
  readonly id: number | bigint;
  readonly object: Fields;
  readonly gone: boolean;
}

/** What a reference stands for. It is null for nil, and undefined for an object that this client does not have. */
export type Reference = Target | null | undefined;

/** A batch or an update that is being read. */
export interface Message extends Source {
  /** Whether a reference has had a handle that is not bound. */
  readonly dangling: boolean;
  reference(): Reference;
}

/** A value that is sent as one: a single field, an element or a key. It never changes. */
export interface Piece {
  readonly value: Value;
  /** About its memory. */
  readonly cost: number;
  /** What it was decoded from, if it lists references, so that it can be decoded again without one of them. */
  readonly packed: { readonly refs: readonly Reference[]; readonly bits: Uint8Array } | undefined;
}

export function readPiece(message: Message, packing: Packing): Piece {
  const spent = message.spent;
  if (!packing.refs) return { value: message.value(packing.shape), cost: message.spent - spent, packed: undefined };
  const refs = readRefs(message);
  const start = message.position;
  const value = message.valueWith(packing.shape, refs.map(objectOf));
  const bits = message.since(start);
  message.spend(cost.buffer + cost.container + bits.length);
  return { value, cost: message.spent - spent, packed: { refs, bits } };
}

function readRefs(message: Message): Reference[] {
  const length = message.count(message.remaining);
  message.spend(length * cost.piece);
  return Array.from({ length }, () => message.reference());
}

function objectOf(reference: Reference): Fields | null {
  return reference && !reference.gone ? reference.object : null;
}

/** Reads a map's key, and returns it with a text that equals only that of the same key. */
export function readKey(message: Message, packing: Packing): [text: string, key: Piece] {
  const start = message.position;
  const key = readPiece(message, packing);
  const ids = key.packed?.refs.map((reference) => (reference === null ? 0 : reference?.id)) ?? [];
  const text = `${ids} ${toHex(key.packed?.bits ?? message.since(start))}`;
  message.spend(cost.entry + 16 * text.length);
  return [text, key];
}

/** Whether the piece refers to an object that has gone. */
export function isStale(piece: Piece): boolean {
  return piece.packed?.refs.some((reference) => reference?.gone) ?? false;
}

/** Returns the piece with null in place of the objects that have gone. */
export function refreshed(piece: Piece, packing: Packing, budget: Budget): Piece {
  if (!piece.packed || !isStale(piece)) return piece;
  const { bits } = piece.packed;
  const refs = piece.packed.refs.map((reference) => (reference?.gone ? null : reference));
  const value = new Source(bits, budget).valueWith(packing.shape, refs.map(objectOf));
  return { value, cost: piece.cost, packed: { refs, bits } };
}

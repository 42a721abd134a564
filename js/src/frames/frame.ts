// The frames of docs/wire.md.
import type { Reader, Writer } from "../bytes.js";

/** The kinds of message, which are also those of the frames that hold runs of them. */
export const Kind = {
  reliableOrdered: 0,
  reliable: 1,
  reliableSequenced: 2,
  unreliable: 3,
  unreliableSequenced: 4,
  control: 5,
} as const;
export type Kind = (typeof Kind)[keyof typeof Kind];

export const fragmentFrame = 6;
export const creditFrame = 7;

export const channelCount = 32;
/** A larger message travels in fragments. */
export const maxUnfragmented = 1100;
export const creditWindow = 2 << 20;
/** The most bytes in a message that this end accepts. */
export const maxMessageSize = 4 << 20;

/** Where a message stands among those of its channel. */
export interface Position {
  readonly ordered: number;
  readonly sequenced: number;
}

export const start: Position = { ordered: 0, sequenced: 0 };

export interface Message {
  readonly kind: Kind;
  readonly channel: number;
  readonly position: Position;
  readonly data: Uint8Array;
}

export function isReliable(frameKind: number): boolean {
  return frameKind !== Kind.unreliable && frameKind !== Kind.unreliableSequenced;
}

export function isSequenced(kind: Kind): boolean {
  return kind === Kind.reliableSequenced || kind === Kind.unreliableSequenced;
}

export function usesCredit(kind: Kind): boolean {
  return kind <= Kind.reliableSequenced;
}

export function creditCost(size: number): number {
  return size + 48;
}

/** Returns the position of the message that follows one of this kind. */
export function after(position: Position, kind: Kind): Position {
  if (kind === Kind.reliableOrdered) return { ordered: position.ordered + 1, sequenced: 0 };
  return isSequenced(kind) ? { ordered: position.ordered, sequenced: position.sequenced + 1 } : position;
}

export function compare(a: Position, b: Position): number {
  return a.ordered - b.ordered || a.sequenced - b.sequenced;
}

export function readPosition(reader: Reader, kind: Kind): Position {
  if (kind === Kind.control) return start;
  return { ordered: reader.varint(), sequenced: kind === Kind.reliableOrdered ? 0 : reader.varint() };
}

export function writePosition(writer: Writer, { kind, position }: Message): void {
  if (kind === Kind.control) return;
  writer.varint(position.ordered);
  if (kind !== Kind.reliableOrdered) writer.varint(position.sequenced);
}

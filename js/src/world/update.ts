import { MalformedError } from "../bytes.js";
import type { MessageReader } from "./handles.js";
import type { Replica } from "./replica.js";

/** The most earlier updates that a complete one may depend on. */
export const maxSpan = 4096;

export interface UpdateHeader {
  /** It counts from 1. */
  readonly number: number;
  readonly time: number;
  /** Set if a client that has the span of updates before this one, and that batch, has every change up to its time. */
  readonly complete: { readonly span: number; readonly batch: number } | undefined;
}

export function readHeader(reader: MessageReader): UpdateHeader {
  const number = reader.natural();
  reader.readClock();
  const time = reader.natural();
  if (!reader.bit()) return { number, time, complete: undefined };
  const span = reader.count(maxSpan);
  if (span >= number) throw new MalformedError("it depends on updates before the first");
  return { number, time, complete: { span, batch: reader.bit() ? reader.version - reader.count() : 0 } };
}

/** Applies the entries that follow the header, and returns whether it could apply them all. */
export function applyEntries(reader: MessageReader, time: number, lastBatch: number): boolean {
  let all = true;
  let handle = -1;
  for (let fenced = reader.count(reader.remaining); fenced > 0; fenced--) {
    handle += reader.count() + 1;
    const fence = reader.version - reader.count();
    const length = reader.count(reader.remaining);
    const end = reader.position + length;
    const replica = fence <= lastBatch && reader.bound(handle);
    if (!replica || !applyEntry(reader, replica, time)) all = false;
    reader.position = Math.max(reader.position, end);
  }
  handle = -1;
  while (!reader.done) {
    handle += reader.count() + 1;
    const replica = reader.bound(handle);
    if (!replica) return false; // it has left, and with its type went the length of its entry
    if (!applyEntry(reader, replica, time)) all = false;
  }
  return all;
}

function applyEntry(reader: MessageReader, replica: Replica, time: number): boolean {
  reader.dangling = false;
  return replica.takeBody(reader, reader.version, time);
}

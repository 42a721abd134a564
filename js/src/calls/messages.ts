// The messages of docs/wire-calls.md.
import { fromUtf8, type Integer, MalformedError, Reader, Writer } from "../bytes.js";
import type { ID } from "../values/value.js";

const Flag = {
  named: 0x01,
  request: 0x02,
  method: 0x04,
  timed: 0x08,
  headed: 0x10,
  signal: 0x20,
  streaming: 0x40,
  call: 0x80,
};

/** The bits of a request's streams byte. */
export const Streams = { result: 0x01, argument: 0x02, openEnded: 0x04 };

/** The first bytes of the messages that are not calls. */
export const Control = {
  failure: 73,
  reply: 74,
  cancel: 75,
  bound: 76,
  fullFailure: 77,
  fullReply: 78,
  goingAway: 79,
  begin: 80,
  resultData: 81,
  resultEnd: 82,
  resultCredit: 83,
  argumentData: 84,
  argumentEnd: 85,
  argumentCredit: 86,
  closing: 88,
} as const;

export const maxName = 255;
export const maxText = 800;
/** The bytes in a list of headers, or of details. */
export const maxPairs = 4096;
const maxU32 = 2 ** 32 - 1;
export const noHeaders: ReadonlyMap<string, string> = new Map();

export interface Call {
  readonly index: number;
  readonly name?: Uint8Array;
  readonly request?: { readonly id: Integer; readonly timeout: number; readonly streams: number };
  readonly object?: ID;
  readonly headers: ReadonlyMap<string, string>;
  readonly signal?: boolean;
  readonly args: Uint8Array;
}

export function isCall(message: Uint8Array): boolean {
  return ((message[0] ?? 0) & Flag.call) !== 0;
}

export function parseCall(message: Uint8Array): Call {
  const reader = new Reader(message);
  const flags = reader.u8();
  const index = reader.varint(maxU32);
  const name = flags & Flag.named ? reader.prefixed(maxName) : undefined;
  const asked = flags & Flag.request ? { id: reader.varint64(), timeout: reader.varint(maxU32) } : undefined;
  const object = flags & Flag.method ? reader.varint64() : undefined;
  if (flags & Flag.timed) reader.u64();
  const headers = flags & Flag.headed ? readHeaders(reader) : noHeaders;
  const streams = flags & Flag.streaming ? parseStreams(reader.u8()) : 0;
  const signal = (flags & Flag.signal) !== 0;
  if (name?.length === 0 || asked?.id === 0) throw new MalformedError("a call has an empty name, or the request ID 0");
  if (asked ? signal : streams !== 0) throw new MalformedError("a call has flags that do not go together");
  return { index, name, request: asked && { ...asked, streams }, object, headers, signal, args: reader.rest() };
}

function parseStreams(bits: number): number {
  const hasStream = (bits & (Streams.result | Streams.argument)) !== 0;
  if (!hasStream || bits >= 2 * Streams.openEnded) throw new MalformedError(`a call has the streams byte ${bits}`);
  return bits;
}

/** Reads headers or details. A pair that is cut short is ignored. */
export function readPairs(reader: Reader): [string, Uint8Array][] {
  const list = new Reader(reader.prefixed(maxPairs));
  const pairs: [string, Uint8Array][] = [];
  try {
    while (list.remaining > 0) pairs.push([list.text(), list.prefixed()]);
  } catch (error) {
    if (!(error instanceof MalformedError)) throw error;
  }
  return pairs;
}

export function readHeaders(reader: Reader): Map<string, string> {
  return new Map(readPairs(reader).map(([key, value]) => [key, fromUtf8(value)]));
}

export function encodeCall({ index, name, request, object, headers, signal, args }: Call): Uint8Array {
  let flags = Flag.call;
  if (name) flags |= Flag.named;
  if (request) flags |= Flag.request;
  if (object !== undefined) flags |= Flag.method;
  if (headers.size > 0) flags |= Flag.headed;
  if (signal) flags |= Flag.signal;
  if (request?.streams) flags |= Flag.streaming;

  const writer = new Writer().u8(flags).varint(index);
  if (name) writer.prefixed(name);
  if (request) writer.varint(request.id).varint(request.timeout);
  if (object !== undefined) writer.varint(object);
  if (headers.size > 0) writer.prefixed(encodeHeaders(headers));
  if (request?.streams) writer.u8(request.streams);
  return writer.append(args).bytes();
}

function encodeHeaders(headers: ReadonlyMap<string, string>): Uint8Array {
  const writer = new Writer();
  for (const [key, value] of headers) writer.text(key).text(value);
  if (writer.length > maxPairs) {
    throw new RangeError(`the headers take ${writer.length} bytes; the limit is ${maxPairs}`);
  }
  return writer.bytes();
}

/** Starts a control message whose first field is a request's ID or a name's index. */
export function control(kind: number, id: Integer): Writer {
  return new Writer().u8(kind).varint(id);
}

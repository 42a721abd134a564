// The requests and listings of docs/wire-rooms.md.
import { MalformedError, Reader, toUtf8, Writer } from "./bytes.js";
import { abortable, within } from "./condition.js";
import { CloseCode, ConnectionError } from "./errors.js";
import type { Pipe } from "./link/pipe.js";
import type { Trunk } from "./link/trunk.js";
import { setField } from "./values/value.js";

export const Verb = { join: 1, joinOrCreate: 2, create: 3, list: 4 };

const maxName = 64;
const maxLabels = 768;
/** The bytes that one list may take, where each listing counts for {@link listingOverhead} more. */
const maxListed = 16 << 20;
const listingOverhead = 100;
const answerTimeout = 30_000;

/** Which rooms match. What is left out matches any. */
export interface RoomQuery {
  id?: string;
  kind?: string;
  /** A room matches if it has all of these. A new room gets them. */
  labels?: Readonly<Record<string, string>>;
  /** Gives up the wait. */
  signal?: AbortSignal;
}

export interface JoinQuery extends RoomQuery {
  /** Creates a room if none that matches has a free seat. */
  create?: boolean;
}

export interface RoomInfo {
  readonly id: string;
  readonly kind: string;
  readonly labels: Readonly<Record<string, string>>;
  /** The seats that are taken. */
  readonly clients: number;
  /** The seats in all; 0 is no limit. */
  readonly maxClients: number;
  readonly locked: boolean;
}

/** Takes the cause of a room's end. If the server has moved the client on, it returns the query for the next room. */
export function nextRoom(cause: ConnectionError): JoinQuery | undefined {
  return cause.code === CloseCode.Moved ? { id: cause.reason } : undefined;
}

/** Opens a share, and returns it with the host's reply. */
export async function enter(
  trunk: Trunk,
  verb: number,
  query: RoomQuery,
  token: Uint8Array,
): Promise<[Pipe, Uint8Array]> {
  const request = encodeRequest(verb, query, token);
  // A request that overtook the goodbye to a room could find that seat still taken.
  await abortable(trunk.sharesClosed(), query.signal);
  const pipe = trunk.openShare(request);
  return [pipe, await awaitHost(pipe, pipe.acceptance(), query.signal)];
}

export function readList(pipe: Pipe, signal: AbortSignal | undefined): Promise<RoomInfo[]> {
  const rooms: RoomInfo[] = [];
  let size = 0;
  const list = new Promise<RoomInfo[]>((resolve, reject) => {
    pipe.start({
      receive(message) {
        pipe.release(message);
        size += message.data.length + listingOverhead;
        if (size > maxListed) throw new ConnectionError(CloseCode.OverLimit, "the list of rooms is too long");
        if (message.data.length > 0) {
          rooms.push(parseListing(message.data));
          return;
        }
        resolve(rooms);
        pipe.abort(new ConnectionError(CloseCode.Closed));
      },
      ended: reject,
    });
  });
  return awaitHost(pipe, list, signal);
}

/** Closes the share if the answer does not come. */
async function awaitHost<T>(pipe: Pipe, answer: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  try {
    return await within(abortable(answer, signal), answerTimeout, () => {
      throw new ConnectionError(CloseCode.NoAnswer, `the host did not answer within ${answerTimeout / 1000} s`);
    });
  } catch (error) {
    pipe.abort(new ConnectionError(CloseCode.Closed));
    throw error;
  }
}

export function encodeRequest(
  verb: number,
  { id = "", kind = "", labels = {} }: RoomQuery,
  token: Uint8Array,
): Uint8Array {
  if (verb !== Verb.list && !id && !kind) throw new TypeError("the query needs an id or a kind");
  if (Math.max(toUtf8(id).length, toUtf8(kind).length) > maxName) {
    throw new RangeError(`a room's id or kind has at most ${maxName} bytes`);
  }
  const pairs = Object.entries(labels);
  const size = pairs.reduce((sum, [key, value]) => sum + toUtf8(key + value).length + 2, 0);
  if (size > maxLabels) throw new RangeError(`the labels take ${size} bytes; the limit is ${maxLabels}`);
  const writer = new Writer().u8(verb).text(id).text(kind).varint(pairs.length);
  for (const [key, value] of pairs) writer.text(key).text(value);
  return writer.prefixed(token).bytes();
}

export function parseListing(bytes: Uint8Array): RoomInfo {
  const reader = new Reader(bytes);
  const id = reader.text(maxName);
  const kind = reader.text(maxName);
  const labels: Record<string, string> = {};
  const count = reader.varint();
  if (count > maxLabels / 2) throw new MalformedError(`a room has ${count} labels`);
  for (let i = 0; i < count; i++) setField(labels, reader.text(), reader.text());
  return { id, kind, labels, clients: reader.varint(), maxClients: reader.varint(), locked: (reader.u8() & 1) !== 0 };
}

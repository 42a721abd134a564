// The Replies and Failures of docs/wire-calls.md, plain and full.
import { fromUtf8, type Integer, MalformedError, noBytes, type Reader, shorten, Writer } from "../bytes.js";
import { CallError, type Detail } from "../errors.js";
import { reportException } from "../events.js";
import { decode } from "../values/decode.js";
import { encode } from "../values/encode.js";
import type { Objects } from "../values/value.js";
import { Control, maxName, maxPairs, maxText, noHeaders, readHeaders, readPairs } from "./messages.js";

const notRunFlag = 0x01;
const maxDetails = 32;

/** How a call ended. */
export interface Answer {
  /** It is 0 for a one-way call. */
  readonly id: Integer;
  readonly headers: ReadonlyMap<string, string>;
  /** The result's MessagePack, or the error. */
  readonly outcome: Uint8Array | CallError;
}

/** Reads what follows an answer's first byte. */
export function parseAnswer(kind: number, reader: Reader, objects: Objects | undefined): Answer {
  if (kind === Control.reply || kind === Control.fullReply) {
    const headers = kind === Control.fullReply ? readHeaders(reader) : noHeaders;
    return { headers, id: reader.varint64(), outcome: reader.rest() };
  }
  const full = kind === Control.fullFailure;
  if (!full && kind !== Control.failure) throw new MalformedError("a stream ends with neither a Reply nor a Failure");
  const notRun = full && (reader.u8() & notRunFlag) !== 0;
  const headers = full ? readHeaders(reader) : noHeaders;
  const details = full ? readDetails(reader, objects) : [];
  const code = reader.varint(0xffff);
  const name = reader.text(maxName);
  const id = reader.varint64();
  if (reader.remaining > maxText) throw new MalformedError("a failure's text is too long");
  return { id, headers, outcome: new CallError(code, fromUtf8(reader.rest()), { function: name, details, notRun }) };
}

/** A detail that cannot be decoded is left out, so that the error itself still arrives. */
function readDetails(reader: Reader, objects: Objects | undefined): Detail[] {
  const pairs = readPairs(reader).slice(0, maxDetails);
  return pairs.flatMap(([type, bytes]) => {
    try {
      return [{ type, value: decode(bytes, objects) }];
    } catch {
      return [];
    }
  });
}

/** `notRun` promises that a request's handler never started. */
export function encodeFailure(id: Integer, name: string, error: CallError, notRun: boolean, objects?: Objects): Writer {
  const details = encodeDetails(error.details, objects);
  const writer = new Writer();
  if (notRun || details.length > 0) {
    writer.u8(Control.fullFailure).u8(notRun ? notRunFlag : 0);
    writer.prefixed(noBytes).prefixed(details);
  } else {
    writer.u8(Control.failure);
  }
  return writer.varint(error.code).prefixed(shorten(name, maxName)).varint(id).append(shorten(error.text, maxText));
}

/** A detail that cannot travel, or has no room, is reported and left out. */
function encodeDetails(details: readonly Detail[], objects: Objects | undefined): Uint8Array {
  const list = new Writer();
  for (const { type, value } of details) {
    try {
      const pair = new Writer().text(type).prefixed(encode(value, objects));
      if (list.length + pair.length > maxPairs) throw new RangeError(`an error's details take over ${maxPairs} bytes`);
      list.append(pair.bytes());
    } catch (error) {
      reportException(error);
    }
  }
  return list.bytes();
}

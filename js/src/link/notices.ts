// The notices of docs/wire.md and docs/wire-rooms.md.
import { MalformedError, noBytes, type Reader, shorten, Writer } from "../bytes.js";
import { CloseCode, ConnectionError } from "../errors.js";
import { maxMessageSize } from "../frames/frame.js";

export const Notice = { hello: 1, welcome: 2, goodbye: 3, reply: 5 } as const;

const wireVersion = 2;
const helloPartSize = 1100;
const maxHelloParts = 8;
const resetTokenSize = 16;
const minMessageSize = 2048;
const maxCredentials = 8192;
const maxReason = 1000;

/** Returns the notices that make up a Hello. */
export function encodeHello(version: string, credentials: Uint8Array): Uint8Array[] {
  if (credentials.length > maxCredentials) {
    throw new RangeError(`the credentials have ${credentials.length} bytes; the limit is ${maxCredentials}`);
  }
  const instance = crypto.getRandomValues(new Uint8Array(8));
  const writer = new Writer().varint(wireVersion).varint(wireVersion).append(instance);
  const hello = writer.text(version).prefixed(credentials).varint(maxMessageSize).prefixed(noBytes).bytes();
  const count = Math.ceil(hello.length / helloPartSize);
  if (count > maxHelloParts) throw new RangeError("the version is too long");
  return Array.from({ length: count }, (_, index) => {
    const part = hello.subarray(index * helloPartSize, (index + 1) * helloPartSize);
    return new Writer().u8(Notice.hello).u8(index).u8(count).append(part).bytes();
  });
}

/** Reads what follows a Welcome's first byte, and returns the largest message that the connection carries. */
export function parseWelcome(reader: Reader): number {
  const version = reader.varint();
  if (version !== wireVersion) throw new ConnectionError(CloseCode.WrongVersion, `wire version ${version}`);
  reader.take(resetTokenSize);
  const size = reader.varint();
  if (size < minMessageSize) throw new MalformedError(`the server takes messages of only ${size} bytes`);
  return Math.min(size, maxMessageSize);
}

export function encodeGoodbye({ code, reason }: ConnectionError): Uint8Array {
  const sentCode = code < CloseCode.Closed ? code : CloseCode.ClosedByRemote;
  return new Writer().u8(Notice.goodbye).u8(sentCode).prefixed(shorten(reason, maxReason)).bytes();
}

/** Reads what follows a Goodbye's first byte. */
export function parseGoodbye(reader: Reader): ConnectionError {
  return new ConnectionError(reader.u8(), reader.text());
}

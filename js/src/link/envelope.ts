// The messages of docs/wire-web.md. They are called envelopes here, to tell them from the messages inside frames.
import { MalformedError, noBytes, Reader, Writer } from "../bytes.js";

export const Payload = { none: 0, unreliableBundle: 1, reliableBundle: 2, notice: 3 } as const;
export type Payload = (typeof Payload)[keyof typeof Payload];

const Flag = { kind: 0x03, ask: 0x04, ack: 0x08, clock: 0x10, reserved: 0xe0 };

export const maxBundle = 1128;
const maxNotice = 1104;
export const maxAckDelay = 60_000;

export interface Ack {
  readonly highest: number;
  readonly mask: number;
  readonly delay: number;
  readonly confirmed: number;
}

export interface Envelope {
  readonly kind: Payload;
  readonly ask: boolean;
  readonly number: number;
  /** Only a reliable envelope has one. */
  readonly index: number | undefined;
  readonly ack: Ack | undefined;
  /** Unix microseconds. */
  readonly clock: bigint | undefined;
  readonly payload: Uint8Array;
}

export function parseEnvelope(bytes: Uint8Array): Envelope {
  const reader = new Reader(bytes);
  const flags = reader.u8();
  const kind = (flags & Flag.kind) as Payload;
  const number = reader.varint();
  const index = kind >= Payload.reliableBundle ? reader.varint() : undefined;
  const ack = flags & Flag.ack ? parseAck(reader) : undefined;
  const clock = flags & Flag.clock ? reader.u64() : undefined;
  const payload = kind === Payload.none ? noBytes : reader.rest();
  const fits = payload.length > 0 && payload.length <= (kind === Payload.notice ? maxNotice : maxBundle);
  if (flags & Flag.reserved || number === 0 || !(fits || kind === Payload.none)) {
    throw new MalformedError("a message has a wrong flag, number or size");
  }
  return { kind, ask: (flags & Flag.ask) !== 0, number, index, ack, clock, payload };
}

function parseAck(reader: Reader): Ack {
  return {
    highest: reader.varint(),
    mask: reader.u32(),
    delay: reader.varint(maxAckDelay),
    confirmed: reader.varint(),
  };
}

export function encodeEnvelope({ kind, ask, number, index, ack, clock, payload }: Envelope): Uint8Array<ArrayBuffer> {
  const flags = kind | (ask ? Flag.ask : 0) | (ack ? Flag.ack : 0) | (clock === undefined ? 0 : Flag.clock);
  const writer = new Writer().u8(flags).varint(number);
  if (index !== undefined) writer.varint(index);
  if (ack) writer.varint(ack.highest).u32(ack.mask).varint(ack.delay).varint(ack.confirmed);
  if (clock !== undefined) writer.u64(clock);
  return writer.append(payload).bytes();
}

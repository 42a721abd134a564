export type Carrier = "webrtc" | "websocket";

/** Carries the messages of docs/wire-web.md. Its owner sets the three callbacks. */
export interface Socket {
  readonly carrier: Carrier;
  onOpen(): void;
  /** A message that is not binary is given as undefined. */
  onMessage(message: Uint8Array | undefined): void;
  /** The socket has failed to open, or has broken. It may say so more than once. */
  onClose(reason: string): void;
  send(message: Uint8Array<ArrayBuffer>, reliable: boolean): void;
  /** Returns how many bytes wait to leave ahead of a new message. */
  buffered(reliable: boolean): number;
  close(): void;
}

export function binary(data: unknown): Uint8Array | undefined {
  return data instanceof ArrayBuffer ? new Uint8Array(data) : undefined;
}

export function ignore(): void {}

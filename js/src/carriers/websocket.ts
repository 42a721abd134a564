import { CloseCode, ConnectionError } from "../errors.js";
import { binary, ignore, type Socket } from "./socket.js";

/** What is needed of a WebSocket. Browsers have it, and so do Node from version 22 and the package `ws`. */
export interface WebSocketLike {
  binaryType: string;
  readonly bufferedAmount: number;
  send(data: Uint8Array<ArrayBuffer>): void;
  close(): void;
  addEventListener(type: "open" | "close" | "error" | "message", listener: (event: object) => void): void;
}

export type WebSocketClass = new (url: string) => WebSocketLike;

export function openWebSocket(url: string, Class: WebSocketClass | undefined = globalThis.WebSocket): Socket {
  if (!Class) {
    const fix = 'use Node 22 or later, or pass the option WebSocket, as from `import { WebSocket } from "ws"`';
    throw new ConnectionError(CloseCode.Unsupported, `there is no WebSocket here: ${fix}`);
  }
  const webSocket = new Class(url);
  const socket: Socket = {
    carrier: "websocket",
    onOpen: ignore,
    onMessage: ignore,
    onClose: ignore,
    send: (message) => webSocket.send(message),
    buffered: () => webSocket.bufferedAmount,
    close: () => webSocket.close(),
  };
  webSocket.binaryType = "arraybuffer";
  webSocket.addEventListener("open", () => socket.onOpen());
  webSocket.addEventListener("message", (event) => socket.onMessage(binary("data" in event && event.data)));
  webSocket.addEventListener("close", () => socket.onClose("the WebSocket closed"));
  // Node says why. A browser does not, but writes the cause to its console.
  webSocket.addEventListener("error", (event) =>
    socket.onClose(("message" in event && String(event.message)) || "the WebSocket failed"),
  );
  return socket;
}

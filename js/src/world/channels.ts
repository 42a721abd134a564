import type { CallOptions, Endpoint } from "../calls/endpoint.js";

/** How the calls of replication and motion travel. */
export const ordered: CallOptions = { channel: 30 };
export const loose: CallOptions = { channel: 31, reliability: "unreliable" };

/** Makes a call, and returns whether it could. If not, the connection has ended or is about to, or the call is repeated later. */
export function trySend(endpoint: Endpoint, name: string, args: readonly unknown[], options: CallOptions): boolean {
  try {
    endpoint.send(name, args, options);
    return true;
  } catch {
    return false;
  }
}

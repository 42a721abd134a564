import { toHex } from "./bytes.js";
import { guarded } from "./events.js";

/** Keeps the secrets by which a server knows a player who comes back. `sessionStorage` is one. */
export interface SecretStore {
  getItem(key: string): string | null;
  setItem(key: string, value: string): void;
}

/** Returns a store that lasts as long as something refers to it. */
export function memoryStore(): SecretStore {
  const items = new Map<string, string>();
  return { getItem: (key) => items.get(key) ?? null, setItem: (key, value) => items.set(key, value) };
}

/** A store that is full costs the player only the way back, so that is reported and not thrown. */
export function keep(store: SecretStore, key: string, secret: string): void {
  guarded(() => store.setItem(key, secret));
}

/** Returns the token that claims a held seat in the rooms of one server. */
export function seatToken(store: SecretStore, server: string): Uint8Array {
  const key = `farcall seat ${server}`;
  const kept = store.getItem(key) ?? "";
  if (/^[\da-f]{32}$/.test(kept)) return Uint8Array.from(kept.match(/../g) ?? [], (byte) => Number.parseInt(byte, 16));
  const token = crypto.getRandomValues(new Uint8Array(16));
  keep(store, key, toHex(token));
  return token;
}

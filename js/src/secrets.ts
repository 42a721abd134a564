import { toHex } from "./bytes.js";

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

/** Returns the token that claims a held seat in the rooms of one server. */
export function seatToken(store: SecretStore, server: string): Uint8Array {
  const key = `farcall seat ${server}`;
  const kept = store.getItem(key) ?? "";
  if (/^[\da-f]{32}$/.test(kept)) return Uint8Array.from(kept.match(/../g) ?? [], (byte) => Number.parseInt(byte, 16));
  const token = crypto.getRandomValues(new Uint8Array(16));
  store.setItem(key, toHex(token));
  return token;
}

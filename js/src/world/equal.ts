import { replicaOf } from "./replica.js";

/** How deep a server's values go. Anything deeper is the page's own, and may have a cycle. */
const maxDepth = 128;

/** Compares two values by their contents, but the world's objects by identity. */
export function equal(a: unknown, b: unknown, depth = 0): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (depth > maxDepth || replicaOf(a) || replicaOf(b)) return false;
  if (Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
  if (a instanceof Date) return Number(a) === Number(b);
  if (a instanceof Map) return equalMaps(a, b as typeof a, depth + 1);
  if (Array.isArray(a) || a instanceof Uint8Array) {
    const other = b as ArrayLike<unknown>;
    return a.length === other.length && a.every((element, i) => equal(element, other[i], depth + 1));
  }
  const members = Object.entries(a);
  const other = b as Record<string, unknown>;
  return (
    members.length === Object.keys(b).length && members.every(([name, member]) => equal(member, other[name], depth + 1))
  );
}

/** An entry whose key is an array or a struct is compared with the one in the same place. */
function equalMaps(a: Map<unknown, unknown>, b: Map<unknown, unknown>, depth: number): boolean {
  const others = [...b];
  return (
    a.size === b.size &&
    [...a].every((entry, i) =>
      b.has(entry[0]) ? equal(entry[1], b.get(entry[0]), depth) : equal(entry, others[i], depth),
    )
  );
}

import type { Fields, Value } from "../values/value.js";
import { equal } from "./equal.js";
import type { FieldListeners } from "./subscriptions.js";

/** Returns the elements of a list by index, or a map as it is. Any other value has none. */
export function elementsOf(collection: Value | undefined): Map<Value, Value> {
  if (collection instanceof Map) return collection;
  return new Map(Array.isArray(collection) || collection instanceof Uint8Array ? collection.entries() : []);
}

/** Tells the listeners how a collection has changed: removals, from a list's end backward, then changes, then additions. */
export function announceElements(listeners: FieldListeners, object: Fields, before: Value, after: Value): void {
  const old = elementsOf(before);
  const now = elementsOf(after);
  for (const [key, element] of [...old].reverse()) {
    if (!now.has(key)) listeners.removed.emit(object, key, element);
  }
  for (const [key, element] of now) {
    const was = old.get(key);
    if (was !== undefined && !equal(was, element)) listeners.changed.emit(object, key, element, was);
  }
  for (const [key, element] of now) {
    if (!old.has(key)) listeners.added.emit(object, key, element);
  }
}

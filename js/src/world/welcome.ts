import { type Integer, MalformedError } from "../bytes.js";
import type { Value } from "../values/value.js";
import { Description } from "./description.js";
import type { Subscriptions } from "./subscriptions.js";
import { type ObjectType, parseType } from "./types.js";

/** A server's answer to a client that may join. */
export interface Welcome {
  readonly clientId: number;
  readonly tick: number;
  /** How long the world has run, in milliseconds. */
  readonly time: number;
  /** Tells the world from others. If two welcomes have the same, IDs mean in the second what they did in the first. */
  readonly epoch: Integer;
  /** The secret by which the client can come back to its place, or "". */
  readonly token: string;
  /** How many steps the server's motion takes in a second, or 0 if it has none. */
  readonly rate: number;
  readonly types: readonly ObjectType[];
}

/** Returns undefined for the welcome of a server that is closing the connection, and has not seen the client's hello. */
export function parseWelcome(args: Value[], subscriptions: Subscriptions): Welcome | undefined {
  const [clientId = null, tick = null, , types, described] = args;
  const terms = new Description(described);
  if (terms.flag("unasked")) return undefined;
  const numbers = new Description({ clientId, tick });
  const guide = terms.child("guide");
  const objects = guide.children("objects");
  return {
    clientId: numbers.whole("clientId", 2, Number.MAX_SAFE_INTEGER),
    tick: numbers.whole("tick", 0, Number.MAX_SAFE_INTEGER),
    time: Number(terms.integer("time")) / 1e6 || 0,
    epoch: terms.integer("epoch"),
    token: terms.text("token"),
    rate: guide.whole("rate", 0, 1000),
    types: Description.list(types).map((packed, i) => {
      if (!objects[i]) throw new MalformedError("the guide lacks a type");
      return parseType(packed, objects[i], subscriptions);
    }),
  };
}

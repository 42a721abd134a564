// Gives the calls on standard input to the world of the script that package web embeds.

import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { measure } from "./decoding.mjs";

// By its text, as Node takes a .js file outside any package for CommonJS.
const source = readFileSync(new URL("../../../web/farcall.js", import.meta.url));
const { World } = await import(`data:text/javascript;base64,${source.toString("base64")}`);

const recording = await json(process.stdin);
const parse = (calls) => calls.map(({ Name, Args }) => ({ name: Name, args: Uint8Array.from(Buffer.from(Args, "base64")) }));

function newClient() {
  const handlers = new Map();
  const ignore = () => {};
  const endpoint = {
    handle: (name, handler) => handlers.set(name, handler),
    send: ignore,
    interceptFailures: ignore,
    onClose: ignore,
    abort(_, reason) {
      throw new Error(reason);
    },
  };
  // The updates come far faster than any link would bring them.
  const world = new World({ maxMemory: 2 ** 40 });
  world.join({ endpoint, dialled: { storage: { getItem: ignore } } });
  return { apply: ({ name, args }) => handlers.get(name)(args), units: () => world.all("Unit") };
}

measure(newClient, parse(recording.WarmUp), parse(recording.Measured));

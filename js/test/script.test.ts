import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import * as source from "../src/index.js";

const path = "../web/farcall.js";

test("the embedded script takes at most 40 KB gzipped", (t) => {
  const { length } = gzipSync(readFileSync(path));
  t.diagnostic(`${length} bytes`);
  assert.ok(length <= 40_000, `it takes ${length} bytes`);
});

test("the minifier keeps the names that a page uses", async () => {
  const script: typeof source = await import(pathToFileURL(path).href);
  const namesIn = ({ World, Motion, CallError, ConnectionError, Code, CloseCode }: typeof source) => {
    const motion = new Motion(new World());
    const objects = [Motion.prototype, motion, motion.stats, new CallError(0), new ConnectionError(0), Code, CloseCode];
    return [World.prototype, ...objects].flatMap(Object.getOwnPropertyNames);
  };
  const kept = new Set(namesIn(script));
  const shortened = namesIn(source).filter((name) => !kept.has(name));
  assert.deepEqual(Object.keys(script).sort(), Object.keys(source).sort());
  assert.deepEqual(shortened, []);
});

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

test("the embedded script takes at most 40 KB gzipped", (t) => {
  const { length } = gzipSync(readFileSync("../web/farcall.js"));
  t.diagnostic(`${length} bytes`);
  assert.ok(length <= 40_000, `it takes ${length} bytes`);
});

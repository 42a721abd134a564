import assert from "node:assert/strict";
import { test } from "node:test";
import { encodeInputs, packInput } from "../../src/motion/inputs.js";
import { readState } from "../../src/motion/predictor.js";
import { WholeCodec } from "../../src/motion/whole.js";
import type { Value } from "../../src/values/value.js";
import { Description } from "../../src/world/description.js";
import { Store } from "../../src/world/store.js";
import { parseLayout } from "../../src/world/types.js";
import { hex } from "../support.js";
import { vectors } from "../world/game.js";

const store = new Store(1 << 20);
const codec = new WholeCodec(store, store.budget);
const layoutOf = (field: Value) => parseLayout(new Description(field));

function vector(name: string): Uint8Array {
  const line = vectors("wire-motion.md", "vectors").find((each) => each.startsWith(name));
  return hex(line?.slice(name.length) ?? "none");
}

const keys = {
  signature: "",
  fields: [
    layoutOf({ name: "DX", value: { kind: 1, bits: 8 } }),
    layoutOf({ name: "Aim", value: { kind: 4, step: 0.01, float32: true } }),
    layoutOf({ name: "Fire", value: { kind: 0 } }),
  ],
};

test("inputs are packed as documented", () => {
  const input = (number: number, view: number, DX: number) => {
    return { number, view, fields: packInput(codec, keys, { DX, Aim: 0.5, Fire: DX < 0 }) };
  };
  assert.deepEqual(encodeInputs(1, true, [input(7, 1000, 1), input(8, 1017, 1), input(9, 1033, -1)]), vector("inputs"));
});

test("an input that does not fit is refused by name", () => {
  assert.throws(() => packInput(codec, keys, { DX: 128, Aim: 0, Fire: true }), /DX: expected an int8, got 128/);
  assert.throws(() => packInput(codec, keys, { DX: 0.5, Aim: 0, Fire: true }), /DX: expected an int8, got 0.5/);
  assert.throws(() => packInput(codec, keys, { DX: 0, Aim: "0", Fire: true }), /Aim: expected a number, got a string/);
  assert.throws(() => packInput(codec, keys, { DX: 0, Aim: 0 }), /an object with "Fire"/);
});

test("whole values and states are as documented", () => {
  const list = layoutOf({ layout: 1, value: { kind: 2, bits: 16 } });
  const map = layoutOf({ layout: 2, key: { kind: 5 }, value: { kind: 0 } });
  const entries = new Map(Object.entries({ b: false, a: true }));
  assert.deepEqual([codec.pack(list, [1, 300]), codec.pack(map, entries)], [vector("list"), vector("map")]);
  assert.deepEqual([codec.unpack(list, vector("list")), codec.unpack(map, vector("map"))], [[1, 300], entries]);
  const fields = [hex("c8 00"), hex(""), vector("list")];
  assert.deepEqual(readState(vector("state")), { stream: 1, serial: 5, ran: 7, received: 9, fields });
});

test("rotations are packed as documented", () => {
  const floats = (text = "") => text.trim().split(" ").map(Number).map(Math.fround);
  for (const line of vectors("wire-replication.md", "rotations")) {
    const [, tag, bits, given, packed = "", read] = /(\w+)=(\d+)(.*)->(.*)->(.*)/.exec(line) ?? [];
    const members = [{ kind: 7, len: 4, members: [{ kind: 3, bits: 32 }] }];
    const layout = layoutOf({ value: { kind: tag === "angle" ? 10 : 11, bits: Number(bits), float32: true, members } });
    assert.deepEqual(codec.pack(layout, tag === "angle" ? floats(given)[0] : floats(given)), hex(packed), line);
    assert.deepEqual([codec.unpack(layout, hex(packed))].flat(), floats(read), line);
  }
});

test("a half is rounded away from zero, and a float32 before it is quantised, as in Go", () => {
  const rounded = (x: number, step: number, float32: boolean) => {
    const layout = layoutOf({ value: { kind: 4, step, float32 } });
    return codec.unpack(layout, codec.pack(layout, x));
  };
  assert.deepEqual([rounded(-0.25, 0.5, false), rounded(0.25, 0.5, false)], [-0.5, 0.5]);
  assert.deepEqual([rounded(0.25 - 1e-12, 0.5, false), rounded(0.25 - 1e-12, 0.5, true)], [0, 0.5]);
  assert.deepEqual([rounded(Number.NaN, 1, false), rounded(1e300, 1, false)], [Number.NaN, 1e300]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import * as library from "@msgpack/msgpack";
import { MalformedError, Reader, Writer } from "../src/bytes.js";
import { decode } from "../src/values/decode.js";
import { encode } from "../src/values/encode.js";
import { Extension, type Objects, Ref, type Value } from "../src/values/value.js";
import { hex, quotedHex, Random, tableAfter } from "./support.js";

/** Returns a value of the kinds that the library can hold too. */
function randomValue(random: Random, depth = 0): Value {
  const size = () => random.pick([0, 1, 2, 15, 16, 31, 32, 255, 256].slice(0, depth === 0 ? 9 : 5));
  const many = () => Array.from({ length: size() }, () => randomValue(random, depth + 1));
  const makers: (() => Value)[] = [
    () => random.pick([null, true, false]),
    () => random.pick([1, -1]) * 2 ** random.below(53) + random.below(3) - 1,
    () => random.below(1e9) + 0.5,
    () => "é".repeat(size()),
    () => random.bytes(size()),
    () => new Date((random.below(2 ** 32) - 2 ** 30) * random.pick([1, 1000, 10_000])),
    many,
    () => Object.fromEntries(many().map((value, i) => [`k${i}`, value])),
  ];
  return random.pick(depth < 2 ? makers : makers.slice(0, 6))();
}

test("values are as arguments.md gives them", () => {
  const vectors = new Map(tableAfter("arguments.md", "| value | bytes |").map(([name, bytes]) => [name, bytes]));
  const values: Record<string, Value> = {
    "`10`": 10,
    "`time.Unix(1, 0)`": new Date(1000),
    "object 7": new Ref(7),
    "object 300": new Ref(300),
    "object 70,000": new Ref(70_000),
    "object 2^62": new Ref(2n ** 62n),
  };
  for (const [name, value] of Object.entries(values)) {
    assert.deepEqual(encode(value), quotedHex(vectors.get(name)));
    assert.deepEqual(decode(quotedHex(vectors.get(name))), value);
  }
  assert.deepEqual(decode(quotedHex(vectors.get("`Vec{X: 1, Y: 2}`"))), { X: 1, Y: 2 });
});

test("the library writes the same bytes, and they decode to the same value", () => {
  for (let seed = 0; seed < 1000; seed++) {
    const value = randomValue(new Random(seed));
    assert.deepEqual(encode(value), library.encode(value), `seed ${seed}`);
    assert.deepEqual(decode(encode(value)), value, `seed ${seed}`);
  }
});

test("integers arrive exactly, as numbers where those can hold them", () => {
  for (const n of [
    2 ** 53 - 1,
    -(2 ** 53 - 1),
    2n ** 53n,
    -(2n ** 53n),
    2n ** 53n + 1n,
    2n ** 64n - 1n,
    -(2n ** 63n),
  ]) {
    assert.equal(decode(encode(n)), n);
    if (n > 0) assert.equal(new Reader(new Writer().varint(n).bytes()).varint64(), n);
  }
  assert.equal(decode(hex("cf 00*7 05")), 5);
  assert.equal(decode(encode(5n)), 5);
  assert.throws(() => new Reader(hex("ff*9 02")).varint64(), MalformedError);
});

test("map keys of any type arrive exactly", () => {
  const keys = [1, "1", 2n ** 63n, 2n ** 63n + 1n, true, null, 1.5, [1, 2], { X: 1 }, hex("01"), new Ref(3)];
  const map = new Map(keys.map((key, i) => [key, i]));
  assert.deepEqual(decode(encode(map)), map);
});

test("a string keeps its byte order mark, and a zero its sign", () => {
  assert.deepEqual(decode(encode(["\ufeffa", -0])), ["\ufeffa", -0]);
});

test("objects travel by ID, at any depth", () => {
  const [hero, gone] = [{ name: "hero" }, { name: "gone" }];
  const ids = new Map<object, number | null>().set(hero, 7).set(gone, null);
  const objects: Objects = { idOf: (value) => ids.get(value), find: (id) => (id === 7 ? hero : undefined) };
  const bytes = encode([{ foe: hero }, gone, new Ref(8)], objects);
  assert.deepEqual(decode(bytes), [{ foe: new Ref(7) }, null, new Ref(8)]);
  assert.deepEqual(decode(bytes, objects), [{ foe: hero }, null, null]);
});

test("what cannot travel is refused with the cause", () => {
  const cycle: unknown[] = [];
  cycle.push(cycle);
  assert.throws(() => encode(cycle), /cycle/);
  assert.throws(() => encode(2n ** 64n), /64 bits/);
  assert.throws(() => encode({ f() {} }), /function/);
  assert.throws(() => encode(new Set([1])), /Set/);
  assert.throws(() => encode(Promise.resolve()), /Promise/);
  assert.throws(() => encode(new Date(Number.NaN)), /invalid Date/);
  assert.throws(() => encode(new Ref(-1)), /ID/);
});

test("no key reaches a prototype", () => {
  const hostile = JSON.parse('{"__proto__": {"admin": true}, "constructor": {"prototype": {"admin": true}}}');
  const value = decode(encode(hostile)) as Record<string, unknown>;
  assert.equal(Object.getPrototypeOf(value), Object.prototype);
  assert.equal(value.admin, undefined);
  assert.deepEqual(Object.keys(value), ["__proto__", "constructor"]);
});

test("lengths, depth and memory have budgets", () => {
  assert.throws(() => decode(hex("dd ff*4 00")), /end inside/);
  assert.throws(() => decode(hex("df ff*4 00")), /end inside/);
  assert.doesNotThrow(() => decode(hex("91*64 00")));
  assert.throws(() => decode(hex("91*65 00")), /nested/);
  for (const element of ["80", "90", "c4 00", "81 00 00"].map(hex)) {
    const writer = new Writer().u8(0xdd).u32(1_000_000);
    for (let i = 0; i < 1_000_000; i++) writer.append(element);
    assert.throws(() => decode(writer.bytes()), /memory/);
  }
});

test("a map that takes too long to fill is given up", (t) => {
  const bytes = encode(new Map(Array.from({ length: 5000 }, (_, i) => [i, null])));
  assert.equal((decode(bytes) as Map<Value, Value>).size, 5000);
  let now = 0;
  t.mock.method(performance, "now", () => (now += 1000));
  assert.throws(() => decode(bytes), /too long/);
});

test("random and mutated bytes decode to something that travels, or are malformed", () => {
  let decoded = 0;
  for (let seed = 0; seed < 10_000; seed++) {
    const random = new Random(seed);
    const bytes = seed % 2 ? random.bytes(random.below(12)) : random.mutate(encode(randomValue(random, 1)));
    let value: Value;
    try {
      value = decode(bytes);
    } catch (error) {
      assert.ok(error instanceof MalformedError, `seed ${seed}: ${error}`);
      continue;
    }
    assert.deepEqual(decode(encode(value)), value, `seed ${seed}`);
    decoded++;
  }
  assert.ok(decoded > 500, `only ${decoded} decoded`);
});

test("an unknown extension travels as it came", () => {
  const [bytes, value] = [hex("d5 fe 01 02"), new Extension(-2, new Uint8Array([1, 2]))];
  assert.deepEqual(decode(bytes), value);
  assert.deepEqual([...encode(value)], [...bytes]);
});

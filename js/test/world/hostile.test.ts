import assert from "node:assert/strict";
import { test } from "node:test";
import { CloseCode, Motion, World } from "../../src/index.js";
import { encode } from "../../src/values/encode.js";
import { hex, Random } from "../support.js";
import { BatchWriter, bytesOf, heroGuide, heroTypes, session, welcome, welcomeWith } from "./game.js";
import { FakeServer } from "./server.js";

const bool = { kind: 0 };
const arrayOf = (len: number, member: object) => ({ kind: 7, len, members: [member] });

function assertRefused(server: FakeServer, reason: RegExp): void {
  assert.equal(server.closeCause?.code, CloseCode.Protocol);
  assert.match(server.closeCause.reason, reason);
}

test("impossible types are refused", () => {
  const cases: [object, RegExp][] = [
    [{ name: "__proto__", value: bool }, /named __proto__/],
    [{ name: "F", value: { kind: 8, members: [{ name: "__proto__", kind: 0 }] } }, /named __proto__/],
    [{ name: "F", value: { kind: 8 } }, /no members/],
    [{ name: "F", layout: 3 }, /no members/],
    [{ name: "F", value: arrayOf(0, bool) }, /len of a description/],
    [{ name: "F", value: { kind: 12 } }, /unknown kind/],
    [{ name: "F", value: { kind: "constructor" } }, /is no number/],
    [{ name: "F", value: { kind: 11, bits: 8, members: [arrayOf(4e6, arrayOf(4e6, bool))] } }, /not four floats/],
  ];
  for (const [field, reason] of cases) assertRefused(welcomeWith([field]).server, reason);
});

test("names that an object inherits are ordinary fields and inputs", () => {
  const input = { fields: [{ name: "constructor.prototype.polluted", value: bool }] };
  const types = [{ name: "T", fields: [{ name: "toString", value: bool }] }];
  const { world, server } = welcome(types, { rate: 60, objects: [{ input }] });
  new BatchWriter(5).spawn(0).send(server);
  const motion = new Motion(world);
  const inputs: unknown[] = [];
  motion.predict("T", (_, unpacked) => inputs.push(unpacked));
  const sent = { constructor: { prototype: { polluted: true } } };
  motion.steer(world.mine("T") ?? {}, sent);
  assert.deepEqual([world.all("T"), inputs], [[{ toString: false }], [sent]]);
  assert.ok(!("polluted" in {}));
  server.lose();
});

test("a type whose zero value is huge cannot be spawned", () => {
  const { server } = welcomeWith([{ name: "F", value: arrayOf(4e6, arrayOf(4e6, bool)) }]);
  new BatchWriter(5).spawn(0).send(server);
  assertRefused(server, /more than maxMemory/);
});

test("objects and values take no more than maxMemory, however slowly they come", (t) => {
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const emptyMaps = hex("dc 01 00 80*256");
  const { world, server } = welcomeWith([{ name: "F", value: { kind: 9 } }], { maxMemory: 1 << 20 });
  let handle = 0;
  for (; !server.closeCause && handle < 1000; handle++) {
    now += 1000;
    const batch = new BatchWriter(5 + handle).spawn(handle);
    batch.value(handle, (bits) => bits.blob(emptyMaps)).send(server);
  }
  assertRefused(server, /need more than maxMemory/);
  assert.ok(handle > 30 && handle < 70, `${handle} objects of about 16 KB came`);
  assert.deepEqual(world.all("T"), []);
});

test("the memory of objects that have gone is given back", (t) => {
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const types = [{ name: "T", fields: [{ name: "F", value: { kind: 5 } }] }];
  const guide = { rate: 60, objects: [{ fields: [{ smooth: "step" }] }] };
  const { world, server } = welcome(types, guide, { maxMemory: 1 << 16 });
  new Motion(world);
  for (let version = 1; version < 2000; version += 2) {
    now += 1000;
    const batch = new BatchWriter(version).at(now).spawn(0);
    batch.value(0, (bits) => bits.blob(new Uint8Array(500))).send(server);
    new BatchWriter(version + 1).op(6, 0).send(server);
  }
  assert.ifError(server.closeCause);
  server.lose();
});

test("small changes to a large list cannot keep the page busy", (t) => {
  t.mock.method(performance, "now", () => 0);
  const length = 5000;
  const { server } = welcomeWith([{ name: "F", layout: 1, value: bool }], { maxMemory: 4 << 20 });
  const list = (batch: BatchWriter, elements: number) =>
    batch.value(0, (bits) => {
      bits.bit(true);
      bits.count(length);
      for (let i = 0; i < elements; i++) bits.bits(0b111, 3);
      bits.bit(false);
    });
  list(new BatchWriter(5).spawn(0), length).send(server);
  assert.ifError(server.closeCause);
  for (let version = 6; version < 100 && !server.closeCause; version++) list(new BatchWriter(version), 1).send(server);
  assertRefused(server, /to decode in a second/);
});

test("a list cannot grow without its elements", () => {
  for (const value of [bool, { kind: 2, bits: 8 }]) {
    const { server } = welcomeWith([{ name: "F", layout: 1, value }]);
    const batch = new BatchWriter(5).spawn(0).value(0, (bits) => {
      bits.bit(true);
      bits.count(4e6);
      bits.bit(false);
    });
    batch.send(server);
    assertRefused(server, /grew without/);
  }
});

test("a cycle in the hierarchy is refused before a listener can walk it", () => {
  const { world, server } = welcomeWith([]);
  world.onParentChange("T", () => assert.fail("a listener ran"));
  new BatchWriter(5).spawn(0).spawn(1).send(server);
  new BatchWriter(6).parent(0, 1).parent(1, 0).send(server);
  assertRefused(server, /has a cycle/);
  assert.deepEqual(world.all("T"), []);
});

test("a batch that never ends is refused", () => {
  const { server } = welcomeWith([]);
  const chunk = encode([new Uint8Array(3 << 20), true]);
  for (let i = 0; i < 11; i++) server.deliver("replica.sync", chunk);
  assertRefused(server, /over 32 MiB/);
});

test("a mutated session either applies, or ends the connection with a cause of the client's own", () => {
  const calls = session
    .slice(3, session.indexOf("# ask"))
    .filter((line) => line.startsWith("S"))
    .map((line) => ({ name: line.split(" ")[1] ?? "", args: bytesOf(line) }));
  calls.unshift({ name: "replica.welcome", args: encode([2, 0, 0, heroTypes, { guide: heroGuide }]) });
  const inherited = Object.getOwnPropertyNames(Object.prototype);
  const random = new Random(1);
  let refused = 0;
  for (let round = 0; round < 3000; round++) {
    const server = new FakeServer();
    const world = new World();
    world.join(server.connection()).catch(() => {});
    const victim = random.pick(calls);
    for (const call of calls) {
      // All but the welcome are mutated inside their data, as MessagePack has tests of its own.
      const data = call === calls[0] ? undefined : call.args.subarray(3, 3 + (call.args[2] ?? 0));
      const mutated = () => (data ? encode([random.mutate(data), false]) : random.mutate(call.args));
      server.deliver(call.name, call === victim ? mutated() : call.args);
    }
    assert.doesNotMatch(server.closeCause?.reason ?? "", /Cannot |not a function|not iterable|Invalid |call stack/);
    refused += Number(server.closeCause !== undefined);
    server.lose();
    assert.deepEqual([world.status, world.store.byId.size], ["left", 0]);
  }
  assert.ok(refused > 500 && refused < 2900, `${refused} sessions were refused`);
  assert.deepEqual(Object.getOwnPropertyNames(Object.prototype), inherited);
});

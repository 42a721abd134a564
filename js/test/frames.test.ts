import assert from "node:assert/strict";
import { test } from "node:test";
import { MalformedError, toUtf8, Writer } from "../src/bytes.js";
import { ConnectionError } from "../src/errors.js";
import { isSequenced, Kind, type Message } from "../src/frames/frame.js";
import { Receiver } from "../src/frames/receiver.js";
import { Sender } from "../src/frames/sender.js";
import { hex, quotedHex, Random, tableAfter } from "./support.js";

/** One direction of a connection. The test carries the bundles, and credit returns at once. */
class Pair {
  readonly sender = new Sender();
  readonly delivered: Message[] = [];
  releases = true;
  readonly receiver: Receiver = new Receiver({
    deliver: (message) => {
      this.delivered.push(message);
      if (this.releases) this.receiver.release(message);
    },
    credit: () => undefined,
    grant: (channel, total) => this.sender.credit(channel, total),
  });

  bundles(): [Uint8Array, boolean][] {
    const bundles: [Uint8Array, boolean][] = [];
    for (let next = this.sender.nextReliable(1120); next; next = this.sender.nextReliable(1120))
      bundles.push([next, true]);
    for (let next = this.sender.nextUnreliable(1120); next; next = this.sender.nextUnreliable(1120))
      bundles.push([next, false]);
    return bundles;
  }

  carryAll(): void {
    for (let bundles = this.bundles(); bundles.length > 0; bundles = this.bundles()) {
      for (const bundle of bundles) this.receiver.receive(...bundle);
    }
  }
}

test("frames are as wire.md gives them", () => {
  const { sender, receiver, delivered } = new Pair();
  const queue = (kind: Kind, channel: number, text: string) => () => sender.enqueue(kind, channel, toUtf8(text));
  const steps = [
    [queue(Kind.reliableOrdered, 0, "a"), queue(Kind.reliableOrdered, 0, "b")],
    [queue(Kind.reliableSequenced, 0, "c"), queue(Kind.reliable, 0, "d")],
    [queue(Kind.unreliableSequenced, 0, "e"), queue(Kind.unreliable, 0, "f")],
    [queue(Kind.control, 0, "h"), queue(Kind.reliableOrdered, 3, "g")],
    [() => sender.grant(3, 524_288)],
    [queue(Kind.reliableOrdered, 1, "i".repeat(1200))],
    [],
  ];
  tableAfter("wire.md", "### Frame vectors").forEach(([name, cell], row) => {
    for (const step of steps[row] ?? assert.fail(`no step for ${name}`)) step();
    const reliable = sender.nextReliable(1160);
    assert.deepEqual(reliable ?? sender.nextUnreliable(1160), quotedHex(cell), name);
    receiver.receive(quotedHex(cell), reliable !== undefined);
  });
  assert.equal(Buffer.concat(delivered.map(({ data }) => data)).toString(), `abcdefhg${"i".repeat(1200)}`);
});

test("each reliability keeps its promise when bundles are shuffled and unreliable ones lost", () => {
  for (let seed = 0; seed < 100; seed++) {
    const random = new Random(seed);
    const pair = new Pair();
    const bundles: [Uint8Array, boolean][] = [];
    const sent = Array.from({ length: 200 }, (_, i) => {
      const kind = random.pick(Object.values(Kind));
      const channel = kind === Kind.control ? 0 : random.below(2);
      const data = new Uint8Array(random.pick([1, 30, 1100, 1101, 3000])).fill(i);
      pair.sender.enqueue(kind, channel, data);
      if (random.below(3) === 0) bundles.push(...pair.bundles());
      return { kind, channel, data };
    });
    bundles.push(...pair.bundles());
    while (bundles.length > 0) {
      for (const [bundle, reliable] of bundles.splice(random.below(Math.min(bundles.length, 20)), 1)) {
        if (reliable || random.below(4) > 0) pair.receiver.receive(bundle, reliable);
      }
    }

    const order = pair.delivered.map(({ data }) => data[0] ?? -1);
    assert.equal(new Set(order).size, order.length, `seed ${seed}: a message came twice`);
    sent.forEach(({ kind, channel, data }, i) => {
      const place = order.indexOf(i);
      const isSure = kind === Kind.reliableOrdered || kind === Kind.reliable || kind === Kind.control;
      if (place < 0 && !isSure) return;
      assert.ok(Buffer.from(data).equals(pair.delivered[place]?.data ?? Buffer.of()), `seed ${seed}: ${i} is wrong`);
      if (kind !== Kind.reliableOrdered && !isSequenced(kind)) return;
      const earlier = new Set(order.slice(0, place));
      sent.forEach((other, j) => {
        if (other.channel !== channel || other.kind === Kind.control) return;
        if (j < i && other.kind === Kind.reliableOrdered) assert.ok(earlier.has(j), `seed ${seed}: ${i} overtook ${j}`);
        if (j > i && isSequenced(kind)) assert.ok(!earlier.has(j), `seed ${seed}: ${i} ran after ${j}`);
      });
    });
  }
});

test("a channel stops at its credit, holds up no other, and goes on when that returns", () => {
  const pair = new Pair();
  pair.releases = false;
  for (let i = 0; i < 5; i++) pair.sender.enqueue(Kind.reliableOrdered, 0, new Uint8Array(1 << 20));
  pair.sender.enqueue(Kind.reliableOrdered, 1, hex("01"));
  pair.carryAll();
  assert.deepEqual(
    pair.delivered.map(({ channel }) => channel),
    [1, 0, 0],
  );
  pair.releases = true;
  for (const message of pair.delivered) pair.receiver.release(message);
  pair.carryAll();
  assert.equal(pair.delivered.length, 6);
});

test("what the other end can make a receiver hold is bounded", () => {
  const firstFragment = (head: number, kind: Kind, id: number) => {
    const writer = new Writer().u8(head).u8(kind).varint(id);
    if (kind !== Kind.control) writer.varint(id);
    return writer
      .varint(4 << 20)
      .varint(0)
      .prefixed(hex("00"))
      .bytes();
  };
  const flood = (bundle: (i: number) => Uint8Array) => () => {
    const { receiver } = new Pair();
    for (let i = 1; i < 1000; i++) receiver.receive(bundle(i), true);
  };
  assert.throws(
    flood((i) => firstFragment(0xc0, Kind.reliableOrdered, i)),
    /past its credit/,
  );
  assert.throws(
    flood((i) => firstFragment(0xc0, Kind.control, i)),
    /OverLimit/,
  );
  const emptyEarlyMessages = (i: number) =>
    new Writer()
      .u8(i % 32)
      .varint(1000 * i)
      .append(hex("01*1000"))
      .bytes();
  assert.throws(flood(emptyEarlyMessages), /OverLimit/);

  const pair = new Pair();
  pair.releases = false;
  const unreliable = hex("60 00 00 e9 07 00*1000");
  for (let i = 0; i < 2000; i++) pair.receiver.receive(unreliable, false);
  assert.equal(pair.delivered.length, Math.ceil(2 ** 20 / 1048));
});

test("mutated bundles are taken, or refused as malformed", () => {
  const vectors = tableAfter("wire.md", "### Frame vectors").map(([, cell]) => quotedHex(cell));
  let refused = 0;
  for (let seed = 0; seed < 3000; seed++) {
    const random = new Random(seed);
    const { receiver } = new Pair();
    try {
      for (const [row, bundle] of vectors.entries())
        receiver.receive(row === seed % 7 ? random.mutate(bundle) : bundle, row !== 2);
    } catch (error) {
      assert.ok(error instanceof MalformedError || error instanceof ConnectionError, `seed ${seed}: ${error}`);
      refused++;
    }
  }
  assert.ok(refused > 300 && refused < 2900, `${refused} were refused`);
});

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Motion } from "../../src/index.js";
import { BitWriter } from "../../src/world/bits.js";
import { hex, Random } from "../support.js";
import { BatchWriter, welcome } from "../world/game.js";

const step = 20;
const latency = 40;

/** A server at 50 Hz with one object, which has the smooth float X. Time is virtual. */
function stage(t: TestContext, smooth = "linear") {
  const clock = { now: 1000, tick: 1000 - latency };
  t.mock.method(performance, "now", () => clock.now);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const x = { name: "X", value: { kind: 3, bits: 64 } };
  const guide = { rate: 1000 / step, objects: [{ fields: [{ smooth }], input: { fields: [{ value: x.value }] } }] };
  const { world, server } = welcome([{ name: "T", fields: [x] }], guide);
  const motion = new Motion(world);
  new BatchWriter(clock.tick).at(clock.tick).spawn(0).send(server);
  const object = world.mine("T") ?? assert.fail();
  let number = 0;

  /** Plays a tick, in which X may change, and returns X as it is shown in each of four frames. */
  const tick = (value?: number, lost = false) => {
    const frames = [1, 2, 3, 4].map(() => {
      clock.now += step / 4;
      t.mock.timers.tick(step / 4);
      return motion.shown(object).X as number;
    });
    clock.tick += step;
    const update = new BitWriter();
    for (const varint of [++number, clock.tick, 0, clock.tick]) update.varint(varint);
    update.bits(0b1011, 4); // it is complete by itself, and has no fenced entries
    if (value !== undefined) {
      update.bits(0b111, 3); // handle 0; the field; its age
      update.float64(value);
    }
    if (!lost) server.call("replica.update", update.bytes());
    return frames;
  };
  const ticks = (count: number, value: (i: number) => number | undefined) =>
    Array.from({ length: count }, (_, i) => tick(value(i))).flat();
  return { world, server, motion, object, clock, tick, ticks };
}

const moves = (frames: number[]) => frames.slice(1).map((x, i) => x - (frames[i] ?? x));

test("a steady object moves steadily through 5% loss", (t) => {
  const { tick, motion } = stage(t);
  const random = new Random(1);
  const frames = Array.from({ length: 1000 }, (_, i) => tick(i * step, random.below(20) === 0)).flat();
  const uneven = moves(frames.slice(400)).filter((move) => Math.abs(move / (step / 4) - 1) > 0.3);
  assert.ok(uneven.length < 10, `${uneven.length} frames were uneven`);
  assert.ok(motion.stats.delay > step && motion.stats.delay < 4 * step, `the delay is ${motion.stats.delay}`);
});

test("an object at rest neither drifts early nor jumps when it starts, and does not overshoot its stop", (t) => {
  const { ticks } = stage(t);
  const frames = [...ticks(50, () => undefined), ...ticks(10, (i) => 4 * (i + 1)), ...ticks(10, () => undefined)];
  assert.ok(frames.slice(0, 200).every((x) => x === 0));
  assert.ok(moves(frames).every((move) => move >= 0 && move < 1.001));
  assert.equal(frames.at(-1), 40);
});

test("a teleport does not streak", (t) => {
  const { ticks, server, clock } = stage(t);
  const before = ticks(20, (i) => i);
  server.call("motion.teleport", 1, clock.tick + step);
  const frames = [...before, ...ticks(20, (i) => 1000 + i)];
  assert.deepEqual([frames.filter((x) => x > 20 && x < 1000), (frames.at(-1) ?? 0) > 1000], [[], true]);
});

test("an angle turns by the short way", (t) => {
  const frames = stage(t, "angle").ticks(20, (i) => (i % 2 === 0 ? 3 : -3));
  assert.ok(frames.slice(12).every((x) => Math.abs(x) >= 3 && Math.abs(x) < 3.3));
});

test("a field with a tag of the server's own steps, until the page blends it", (t) => {
  const { ticks, motion } = stage(t, "colour");
  assert.ok(ticks(10, (i) => i).every(Number.isInteger));
  motion.blend<number>("colour", (a, b, share) => a + (b - a) * share);
  assert.ok(!ticks(10, (i) => 10 + i).some(Number.isInteger));
});

test("an object that changes once in five ticks still moves steadily", (t) => {
  const frames = stage(t).ticks(200, (i) => (i % 5 === 0 ? i * step : undefined));
  assert.ok(moves(frames.slice(400)).every((move) => Math.abs(move - step / 4) < 0.1));
});

test("a despawn is seen and heard when the timeline gets there", (t) => {
  const { world, server, motion, object, clock, tick, ticks } = stage(t);
  ticks(20, (i) => i);
  let exploded = false;
  world.onDespawn("T", (gone) => motion.whenShown(gone, () => (exploded = true)));
  new BatchWriter(clock.tick).at(clock.tick).op(6, 0).send(server);
  assert.deepEqual([world.all("T"), motion.visible("T"), exploded], [[], [object], false]);
  tick();
  tick();
  assert.deepEqual([motion.visible("T"), exploded], [[], true]);
});

test("a small correction is replayed at once, and eased in", (t) => {
  const { world, server, motion, object, ticks } = stage(t);
  const replays: boolean[] = [];
  const changes: unknown[] = [];
  world.onChange("T", "X", (_, old) => changes.push(old));
  motion.predict("T", (pawn, dx) => {
    pawn.X = Number(pawn.X) + Number(dx);
    replays.push(motion.replaying);
  });
  for (const dx of [1, 2, 4]) motion.steer(object, dx);
  const stateAfterFirst = (serial: string, x: string) => hex(`01 ${serial} 01 02 00 08 00*6 ${x}`);
  server.call("motion.state", stateAfterFirst("01", "f0 3f")); // 1, as predicted
  server.call("motion.state", stateAfterFirst("03", "08 40")); // 3
  server.call("motion.state", stateAfterFirst("02", "00 00")); // it has been overtaken
  assert.deepEqual([object.X, motion.shown(object).X, changes], [9, 7, [7]]);
  assert.deepEqual(replays, [false, false, false, true, true]);
  const frames = ticks(7, () => -1); // replication's own value stays out
  assert.ok(moves(frames).every((move) => move >= 0 && move < 0.1));
  assert.deepEqual([frames.at(-1), motion.stats.corrections], [9, 1]);

  server.call("motion.ended", 1);
  assert.deepEqual([object.X, motion.shown(object).X], [-1, 9]);
});

test("steps come at the server's rate", (t) => {
  const { motion, ticks } = stage(t);
  let steps = 0;
  const stop = motion.onStep(() => steps++);
  ticks(50, () => undefined);
  stop();
  ticks(5, () => undefined);
  assert.equal(steps, 51);
});

// Plays the script on standard input through the encoder of @colyseus/schema.
// Prints the CPU time and bytes of the measured ticks, and what some clients
// hold once they have decoded all that they were sent.

import { json } from "node:stream/consumers";
import { Decoder, Encoder, StateView, schema, t } from "@colyseus/schema";

const CHECKED_CLIENTS = 10;

const script = await json(process.stdin);

const position = () => (script.Quantised ? t.quantized({ min: 0, max: 1000, bits: 16 }) : t.float32());
const angle = () => (script.Quantised ? t.angle({ bits: 8 }) : t.float32());
const Unit = schema({ X: position(), Y: position(), Yaw: angle(), HP: t.uint8(), Name: t.string() }, "Unit");
const State = schema({ units: t.map(Unit).view() }, "State");

Encoder.BUFFER_SIZE = 16 << 20; // holds every client's first view, so it never has to grow
const state = new State();
const encoder = new Encoder(state);
const units = script.Objects.map((values, i) => {
  const unit = new Unit(values);
  state.units.set(String(i), unit);
  return unit;
});
const views = script.Views.map((visible) => {
  const view = new StateView();
  for (const i of visible) view.add(units[i]);
  return view;
});
const inboxes = views.slice(0, CHECKED_CLIENTS).map(() => []);

// Encodes a patch for each client, and returns their total size.
function broadcast() {
  const cursor = { offset: 0 };
  encoder.encode(cursor);
  const shared = cursor.offset;
  let bytes = 0;
  views.forEach((view, client) => {
    cursor.offset = shared; // each patch is a copy, so the space is free again
    const patch = encoder.encodeView(view, shared, cursor);
    bytes += patch.length;
    inboxes[client]?.push(patch);
  });
  encoder.discardChanges();
  return bytes;
}

function play(ticks) {
  let bytes = 0;
  for (const { Moves, Wounds } of ticks) {
    Moves.forEach(({ X, Y, Yaw }, i) => {
      const unit = units[script.Movers[i]];
      unit.X = X;
      unit.Y = Y;
      unit.Yaw = Yaw;
    });
    for (const wound of Wounds ?? []) units[wound.Object].HP = wound.HP;
    bytes += broadcast();
  }
  return bytes;
}

broadcast();
globalThis.gc();
play(script.Ticks.slice(0, script.WarmUp));
const before = process.cpuUsage();
const Bytes = play(script.Ticks.slice(script.WarmUp));
const { user, system } = process.cpuUsage(before);

const Held = inboxes.map((patches) => {
  const decoder = new Decoder(new State());
  for (const patch of patches) decoder.decode(patch);
  return [...decoder.state.units.values()].map((unit) => unit.toJSON());
});
console.log(JSON.stringify({ Micros: user + system, Bytes, Held }));

// Encodes the script on standard input with @colyseus/schema, and times its decoder.
// Everything is in view, so the state has no StateView, which is Colyseus's cheaper case.

import { json } from "node:stream/consumers";
import { Decoder, Encoder, schema, t } from "@colyseus/schema";
import { measure } from "../decoding.mjs";

const script = await json(process.stdin);

const position = () => (script.Quantised ? t.quantized({ min: 0, max: 1000, bits: 16 }) : t.float32());
const angle = () => (script.Quantised ? t.angle({ bits: 8 }) : t.float32());
const Unit = schema({ X: position(), Y: position(), Yaw: angle(), HP: t.uint8(), Name: t.string() }, "Unit");
const State = schema({ units: t.map(Unit) }, "State");

Encoder.BUFFER_SIZE = 1 << 20;
const state = new State();
const encoder = new Encoder(state);
const units = script.Objects.map((values) => new Unit(values));
for (const [i, unit] of units.entries()) state.units.set(String(i), unit);

function patch() {
  const bytes = Uint8Array.from(encoder.encode());
  encoder.discardChanges();
  return bytes;
}

const first = patch();
const patches = script.Ticks.map(({ Moves, Wounds }) => {
  for (const [i, pose] of Moves.entries()) Object.assign(units[script.Movers[i]], pose);
  for (const wound of Wounds ?? []) units[wound.Object].HP = wound.HP;
  return patch();
});

function newClient() {
  const decoder = new Decoder(new State());
  return { apply: (bytes) => decoder.decode(bytes), units: () => [...decoder.state.units.values()] };
}

measure(newClient, [first, ...patches.slice(0, script.WarmUp)], patches.slice(script.WarmUp));

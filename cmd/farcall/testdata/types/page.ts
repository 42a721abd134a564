// A page that uses the two files beside it, which "farcall types" wrote.
import { connect, type Integer, Motion } from "farcall";
import type { Joust, Knight } from "./joust.js";
import type { Server } from "./server.js";

const conn = await connect<Server>("ws://localhost/");
export const sum: Integer = await conn.invoke("Add", 1, 2n);
conn.call("Prune", { label: "a", Kids: [{ label: "b", note: "c", Kids: null }] }, [1, "x"], [2, "y"]);
export const when: Date | undefined = (await conn.invoke("Greet", "ada"))?.today;
async function* spots() {
  yield { X: 1, Y: 2 };
}
for await (const total of conn.stream("Sums", 1, spots())) total.toFixed();

// @ts-expect-error: there is no such function
conn.call("Ad", 1, 2);
// @ts-expect-error: an argument is of the wrong type
conn.call("Add", 1, "2");
// @ts-expect-error: an argument is missing
conn.call("Add", 1);
// @ts-expect-error: the member goes by its name on the wire
conn.call("Prune", { Label: "a", Kids: null });
// @ts-expect-error: the result is a stream
await conn.invoke("Sums", 1, spots());
// @ts-expect-error: the function is the room's
await conn.invoke("Champion");

const room = await conn.join<Joust>({ kind: "joust" });
const world = await room.world();
const motion = new Motion(world);
export const champion: Knight | null = await room.invoke("Champion");
world.onChange("Knight", "Pos", (knight, old) => knight.Pos.X - old.X);
world.onElements("Knight", "Bag", { added: (_, key, names) => key.X + (names?.length ?? 0) });
world.onCall("Knight", "Cry", (knight, text) => knight.Name + text.trim());
motion.predict("Knight", (knight, input) => {
  knight.Pos.X += input.Look.Up ? input.Aim : 0;
});

for (const knight of world.all("Knight")) {
  (await world.invoke(knight, "Buy", "lance", 2))?.Foe?.Name.trim();
  motion.steer(knight, { Aim: motion.shown(knight).Turn[3], Look: { Up: true } });

  // @ts-expect-error: there is no such field
  knight.Nmae;
  // @ts-expect-error: a pointer may be null
  knight.Foe.Name;
  // @ts-expect-error: there is no such call
  world.call(knight, "Sell", "lance", 2);
  // @ts-expect-error: an argument is of the wrong type
  world.call(knight, "Buy", 2, "lance");
  // @ts-expect-error: the call is the server's to make
  world.call(knight, "Cry", "ho");
  // @ts-expect-error: that is no networked object
  world.call(knight.Pos, "Buy", "lance", 2);
  // @ts-expect-error: the input lacks a member
  motion.steer(knight, { Aim: 1 });
}

// @ts-expect-error: there is no such type
world.all("Night");
// @ts-expect-error: there is no such field
world.onChange("Knight", "Position", () => {});
// @ts-expect-error: the field is no collection
world.onElements("Knight", "Name", {});
// @ts-expect-error: the call is the client's to make
world.onCall("Knight", "Buy", () => {});
// @ts-expect-error: the listener expects another argument
world.onCall("Knight", "Cry", (_, count: number) => count);

// Replays games of replica's simulation, a line of JSON each, as TestTheScriptAgreesWithGo recorded them.
// At each checkpoint the world must hold what the Go client held, and its events must add up to that.
import assert from "node:assert/strict";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { World, type WorldNode } from "../../src/index.js";
import { replicaOf } from "../../src/world/replica.js";
import { FakeServer } from "./server.js";

type Json = null | boolean | number | string | Json[] | { [name: string]: Json };

interface GoNode {
  Owner: number;
  Parent: string;
  Objects: { ID: string; Type: string; Fields: Record<string, Json> }[];
}

interface Game {
  Seed: number;
  Steps: { Call?: string; Args?: string; State?: GoNode[] }[];
}

/** Writes a value as Go's snapshot does, but with all that is zero or empty as null. An object is "#" and its ID. */
function spell(value: unknown): Json {
  if (typeof value !== "object" || value === null) return (value as Json) || null;
  const replica = replicaOf(value);
  if (replica) return replica.gone ? "an object that has gone" : `#${replica.id}`;
  if (Array.isArray(value) || value instanceof Uint8Array) return value.length > 0 ? Array.from(value, spell) : null;
  if (value instanceof Map) return spell(Object.fromEntries([...value].map(([key, each]) => [spellKey(key), each])));
  const members = Object.entries(value).map(([name, member]) => [name, spell(member)]);
  const zero = members.every(([name, member]) => member === null && /^[A-Z]/.test(`${name}`));
  return zero ? null : Object.fromEntries(members);
}

function spellKey(key: unknown): string {
  return key === null ? "<nil>" : `${replicaOf(Object(key))?.id ?? key}`;
}

function stateOf(world: World): Map<string, Json> {
  const nodes = [...world.store.nodes].map(({ id, owner, parent, replicas }): [string, GoNode] => [
    `#${id}`,
    {
      Owner: owner,
      Parent: `#${parent?.id ?? 0}`,
      Objects: replicas.map(({ id, type, object }) => ({
        ID: `#${id}`,
        Type: type.name,
        Fields: { ...object } as never,
      })),
    },
  ]);
  return new Map(nodes.map(([id, node]) => [id, spell(node)]));
}

/** What a page that only listened would believe of an actor. */
interface Belief {
  owner: number;
  parent: WorldNode | null;
  fields: Map<string, unknown>;
  elements: Map<string, Map<unknown, unknown>>;
}

const watchedFields = ["Stamp", "Pos", "Own", "Ref", "Kit", "Dowry", "Vault"];
const watchedCollections = ["List", "Table", "Refs", "ByRef", "OwnedTable"];

/** Listens to the actors, and returns a function that checks the sum of what it has heard. */
function listen(world: World): () => void {
  const beliefs = new Map<object, Belief>();
  const beliefOf = (actor: object) =>
    beliefs.get(actor) ?? assert.fail("an event came for an actor that is not spawned");
  world.onSpawn("Actor", (actor, { owner, parent }) => {
    assert(!beliefs.has(actor), "an actor spawned twice");
    const elements = new Map(watchedCollections.map((name) => [name, new Map()]));
    beliefs.set(actor, { owner, parent, fields: new Map(watchedFields.map((name) => [name, actor[name]])), elements });
  });
  world.onDespawn("Actor", (actor) => assert(beliefs.delete(actor), "an actor despawned twice"));
  world.onOwnerChange("Actor", (actor, old) => {
    assert.equal(old, beliefOf(actor).owner);
    beliefOf(actor).owner = world.nodeOf(actor).owner;
  });
  world.onParentChange("Actor", (actor) => {
    beliefOf(actor).parent = world.nodeOf(actor).parent;
  });
  for (const name of watchedFields)
    world.onChange("Actor", name, (actor) => beliefOf(actor).fields.set(name, actor[name]));
  for (const name of watchedCollections) {
    const elementsOf = (actor: object) => beliefOf(actor).elements.get(name) ?? assert.fail();
    world.onElements("Actor", name, {
      added(actor, key, element) {
        assert(!elementsOf(actor).has(key), "an element was added twice");
        elementsOf(actor).set(key, element);
      },
      changed(actor, key, element, old) {
        assert.equal(elementsOf(actor).get(key), old);
        elementsOf(actor).set(key, element);
      },
      removed: (actor, key) => assert(elementsOf(actor).delete(key), "an element was removed twice"),
    });
  }
  return () => {
    assert.equal(beliefs.size, world.all("Actor").length);
    for (const actor of world.all("Actor")) {
      const { owner, parent, fields, elements } = beliefOf(actor);
      assert.equal(owner, world.nodeOf(actor).owner);
      assert.equal(parent?.ending ? null : parent, world.nodeOf(actor).parent);
      for (const [name, value] of fields) assert.deepEqual(spell(value), spell(actor[name]), name);
      for (const [name, heard] of elements) {
        assert.deepEqual(spell(heard), spell(new Map((actor[name] as unknown[]).entries())), name);
      }
    }
  };
}

const totals = { games: 0, checkpoints: 0, nodes: 0, returns: 0 };

function replay({ Steps }: Game): void {
  const world = new World({ linger: Number.POSITIVE_INFINITY });
  const checkEvents = listen(world);
  let server = new FakeServer();
  for (const { Call, Args = "", State } of Steps) {
    if (Call === "replica.welcome") {
      server.lose();
      totals.returns += Number(world.status === "away");
      server = new FakeServer();
      world.join(server.connection()).catch(() => {}); // the connection may be lost before the client is synced
    }
    if (Call) server.deliver(Call, Buffer.from(Args, "base64"));
    assert.ifError(server.closeCause);
    if (!State) continue;
    assert.equal(world.status, "synced");
    assert.deepEqual(stateOf(world), new Map(State.map((node) => [node.Objects[0]?.ID, spell(node)])));
    checkEvents();
    totals.checkpoints++;
    totals.nodes += State.length;
  }
  server.abort(0, "");
  world.abandon();
  totals.games++;
}

/** Keeps the game in a file, as a seed does not always give the same one. */
function fail(error: unknown, game: Game): never {
  const file = join(mkdtempSync(join(tmpdir(), "farcall-")), "game.json");
  writeFileSync(file, JSON.stringify(game));
  console.log(`seed ${game.Seed}:`, error instanceof Error ? error.stack?.slice(0, 4000) : error);
  console.log(`to replay it, in js/: node scripts/run.js test/world/replay.ts < ${file}`);
  process.exit(1);
}

for await (const line of createInterface({ input: process.stdin })) {
  const game: Game = JSON.parse(line);
  console.error = (error) => fail(error, game); // where a listener's exception goes
  try {
    replay(game);
  } catch (error) {
    fail(error, game);
  }
}
console.log(JSON.stringify(totals));

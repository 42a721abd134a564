import assert from "node:assert/strict";
import { test } from "node:test";
import { MalformedError } from "../../src/bytes.js";
import { CallError, CloseCode, Code, World } from "../../src/index.js";
import { memoryStore, seatToken } from "../../src/secrets.js";
import { encode } from "../../src/values/encode.js";
import { hex } from "../support.js";
import { BatchWriter, bytesOf, heroGuide, heroTypes, session, welcome, welcomeWith } from "./game.js";
import { FakeServer, type Sent } from "./server.js";

const int = { name: "N", value: { kind: 1, bits: 64 } };

function tokenIn([hello]: Sent[]): unknown {
  const terms = hello?.args[0];
  return terms instanceof Map && terms.get("token");
}

test("the documented session gives the documented state and acknowledgements", async (t) => {
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const { world, server, joined } = welcome(heroTypes, heroGuide);
  const heard: unknown[] = [];
  world.onCall("Hero", "Cry", (_, text) => heard.push(text));
  world.onChange("Hero", "HP", (_, old) => heard.push(old));
  const record = (_: object, ...args: unknown[]) => heard.push(args);
  world.onElements("Hero", "Bag", { added: record, changed: record });
  world.onElements("Hero", "Tags", { removed: record });

  // The door is for a client that has loaded it, so the session stops where that opens.
  for (const line of session.slice(3, session.indexOf("# open"))) {
    const [sender, name = ""] = line.split(" ");
    now += 100;
    if (name === "replica.ack") {
      const ack = server.sent.findLast((call) => call.name === name);
      assert.deepEqual(encode(ack?.args), bytesOf(line), line);
    } else if (name === "reply") {
      server.reply = bytesOf(line);
      assert.equal(await world.invoke(world.find(5) ?? {}, "Ask", 1), 2);
      assert.deepEqual(server.sent.at(-1), {
        name: "replica.Hero.Ask",
        args: [1],
        options: { channel: 30, object: 5 },
      });
    } else if (sender === "S") {
      await server.deliver(name, bytesOf(line));
    }
  }
  await joined;
  const hero = world.mine("Hero");
  const kit = { Gold: 9, Gems: [1, 2, 4] };
  assert.deepEqual(hero, { HP: 99, X: 3, Ammo: 7, Foe: hero, Bag: ["a", "c"], Tags: new Map(), Kit: kit });
  assert.deepEqual(heard, [[0, "a"], [1, "b"], 100, [1, "c", "b"], ["t", true], "ho"]);
  server.lose();
});

test("what a page writes to a collection does not spoil the next change", () => {
  const { world, server } = welcome(heroTypes, heroGuide);
  const play = (from: string, to: string) => {
    const lines = session.slice(session.indexOf(from), session.indexOf(to)).filter((line) => line.startsWith("S"));
    for (const line of lines) server.deliver(line.split(" ")[1] ?? "", bytesOf(line));
  };
  play("# spawn", "# edit");
  const hero = world.mine("Hero") ?? assert.fail();
  (hero.Bag as string[]).reverse();
  play("# edit", "# gem");
  assert.deepEqual(hero.Bag, ["a", "c"]);
  server.lose();
});

test("a result waits for its batch, and fails if the connection ends first", async () => {
  const { world, server } = welcome([{ name: "T" }], {
    objects: [{ calls: [{ name: "Get", kind: "server", result: 1 }] }],
  });
  new BatchWriter(5).spawn(0).send(server);
  const owned = world.mine("T") ?? assert.fail();
  server.reply = hex("92 09 d4 4f 02"); // object 2, after batch 9
  const early = world.invoke(owned, "Get");
  server.reply = hex("92 0a 01");
  const never = world.invoke(owned, "Get");
  await new Promise(setImmediate);
  new BatchWriter(9).spawn(1, 2).send(server);
  assert.equal(await early, world.find(2) ?? assert.fail());
  assert.equal(world.itemOf(world.find(2) ?? {}, "T"), world.find(3) ?? assert.fail());
  server.lose();
  await assert.rejects(never, { code: CloseCode.Timeout });
});

test("a wrong name is refused with its cause", () => {
  const { world, server } = welcomeWith([int]);
  new BatchWriter(5).spawn(0).send(server);
  const owned = world.mine("T") ?? assert.fail();
  assert.throws(() => world.all("U"), /has no type "U"/);
  assert.throws(() => world.onChange("T", "M", () => {}), /T has no such "M"/);
  assert.throws(() => world.call(owned, "Jump"), { code: Code.FunctionNotRegistered });
  assert.throws(() => world.call({ ...owned }, "Jump"), /or is a copy of one/);
  server.lose();
});

test("a world that lingers keeps its objects, and shows its token only to the server that gave it", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const { world, server } = welcomeWith([int], { linger: 1000 });
  new BatchWriter(5).spawn(0).spawn(1).op(8).send(server);
  const kept = world.find(1);
  const heard: unknown[] = [];
  world.onDespawn("T", (gone, ending) => heard.push([world.idOf(gone), ending]));
  world.onChange("T", "N", (changed) => heard.push(changed.N));
  server.lose();
  assert.equal(world.status, "away");

  const stranger = new FakeServer("elsewhere");
  world.join(stranger.connection()).catch(() => {});
  stranger.lose();
  const again = welcome([], { objects: [] }, {}, world).server;
  const tokens = [stranger, again].map(({ sent }) => tokenIn(sent));
  assert.deepEqual(tokens, ["", "secret"]);
  const batch = new BatchWriter(9).spawn(0).value(0, (bits) => bits.signed(-4));
  batch.op(8).send(again);
  assert.equal(world.find(1), kept);
  assert.deepEqual([world.status, heard.splice(0)], ["synced", [-4, [2, "removed"]]]);

  again.lose();
  t.mock.timers.tick(1000);
  assert.deepEqual([world.status, heard], ["left", [[1, "lostServer"]]]);
});

test("a new page finds the token in its storage", () => {
  const storage = memoryStore();
  const [first, second] = [new FakeServer(), new FakeServer()];
  new World().join(first.connection(storage)).catch(() => {});
  first.call("replica.welcome", 2, 0, 0, [], { guide: {}, token: "secret" });
  void new World().join(second.connection(storage));
  assert.equal(tokenIn(second.sent), "secret");
});

test("a server with no world gets a while to make one", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const noWorld = new CallError(Code.FunctionNotRegistered, "", { function: "replica.hello" });
  const server = new FakeServer();
  const joined = new World().join(server.connection());
  assert.ok(server.fail(noWorld));
  t.mock.timers.tick(5000);
  await assert.rejects(joined, /the server has no world/);

  void new World().join(server.connection());
  server.fail(noWorld);
  server.call("replica.invite");
  assert.equal(server.sent.length, 3);
});

test("a listener may close the connection in the middle of a batch", () => {
  const { world, server } = welcomeWith([int]);
  const heard: string[] = [];
  world.onSpawn("T", () => server.abort(CloseCode.Closed, `${heard.push("spawn")}`));
  world.onDespawn("T", (_, ending) => heard.push(ending));
  new BatchWriter(5).spawn(0).spawn(1).send(server);
  assert.deepEqual([world.status, heard], ["left", ["spawn", "spawn", "lostServer", "lostServer"]]);
});

test("a result that names no batch fails, and does not wait for ever", { timeout: 20_000 }, async () => {
  const calls = [{ name: "Get", kind: "server", result: 1 }];
  const { world, server } = welcome([{ name: "T" }], { objects: [{ calls }] });
  new BatchWriter(5).spawn(0).send(server);
  for (const reply of ["92 a1 78 01", "01", "c1"]) {
    server.reply = hex(reply);
    await assert.rejects(world.invoke(world.mine("T") ?? {}, "Get"), { code: Code.BadResult }, reply);
  }
  server.lose();
});

test("a malformed call that came early does not cost those behind it", async (t) => {
  const reports = t.mock.method(console, "error", () => {});
  const { world, server } = welcome([{ name: "T" }], { objects: [{ calls: [{ name: "Cry", kind: "multicast" }] }] });
  new BatchWriter(5).spawn(0).send(server);
  server.deliver("replica.T.Cry", hex("c1"));
  server.deliver("replica.T.Cry", hex("92 d4 4f 01 07"));
  const released = new BatchWriter(6).op(8).send(server);
  const heard: unknown[] = [];
  world.onCall("T", "Cry", (_, n) => heard.push(n));
  await released;
  assert.deepEqual(heard, [7]);
  assert.ok(reports.mock.calls.some((call) => call.arguments[0] instanceof MalformedError));
  server.lose();
});

test("a spawn listener fares alike for the objects that are here and those that come", (t) => {
  const reports = t.mock.method(console, "error", () => {});
  const { world, server } = welcomeWith([int]);
  new BatchWriter(5).spawn(0).spawn(1).send(server);
  const remove = world.onSpawn("T", () => assert.fail("the page's own fault"));
  remove();
  assert.equal(reports.mock.callCount(), 2);

  const heard: unknown[] = [];
  world.onSpawn("T", (object) => {
    heard.push(world.idOf(object));
    server.lose();
  });
  assert.deepEqual(heard, [1], "it heard of an object that had gone");
});

test("a storage that is full does not keep a player out of a room", (t) => {
  const reports = t.mock.method(console, "error", () => {});
  const full = { getItem: () => null, setItem: () => assert.fail("the quota is exceeded") };
  assert.deepEqual([seatToken(full, "server").length, reports.mock.callCount()], [16, 1]);
});

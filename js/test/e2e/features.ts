// Scenarios on a good network.
import { CallError, CloseCode, Code, connect, nextRoom, Ref, type Reliability } from "farcall";
import { check, collect, type Exact, equal, range, rejects, type Stage, until } from "./stage.js";

export async function calls(stage: Stage): Promise<void> {
  const conn = await stage.connect({ credentials: "x".repeat(8192) });
  const greeting = new Promise((resolve) => conn.register("Greet", resolve));
  equal([conn.carrier, conn.address], [stage.setting.carrier, stage.address]);
  equal(await greeting, "hello");
  equal(await conn.invoke("Add", 1, 2), 3);
  check(conn.roundTrip > 0 && conn.silence < 10_000, `round trip ${conn.roundTrip}, silence ${conn.silence}`);

  const details = [{ type: "stock", value: { Left: 2 } }];
  await rejects(conn.invoke("Buy", "hat"), { code: 256, function: "Buy", details, notRun: false });
  await rejects(conn.invoke("Add", 1.5, 2), { code: Code.BadArguments, notRun: true });
  const failure = new Promise<CallError>((resolve) => conn.onError(resolve));
  conn.call("Buy", "hat");
  equal((await failure).code, 256);

  let tag: string | undefined;
  await conn.with({ headers: { tag: "é" }, onHeaders: (headers) => (tag = headers.get("tag")) }).invoke("Tag");
  equal(tag, "é!");

  // The server's handler calls this one, which calls the server again.
  conn.register("Double", function (n: number) {
    if (n < 0) throw new CallError(300, "negative");
    return conn.with({ signal: this.signal }).invoke("Add", n, n);
  });
  equal(await conn.invoke("Ask", 21), 42);
  await rejects(conn.invoke("Ask", -1), { code: 300 });

  const controller = new AbortController();
  conn.register("Waiting", () => controller.abort());
  await rejects(conn.with({ signal: controller.signal }).invoke("Wait"), { name: "AbortError" });
  await conn.invoke("Waited");
  await rejects(conn.with({ timeout: 50 }).invoke("Wait"), { code: Code.DeadlineExceeded });

  const reliabilities: Reliability[] = [
    "reliableOrdered",
    "reliable",
    "reliableSequenced",
    "unreliable",
    "unreliableSequenced",
  ];
  for (const [channel, reliability] of reliabilities.entries()) {
    await until(async () => {
      conn.with({ channel, reliability }).call("Record", channel, 7, new Uint8Array());
      return (await conn.invoke("Recorded", channel)).includes(7);
    });
  }

  if (globalThis.location) {
    const byPath = await connect("/farcall/", stage.options);
    equal(await byPath.invoke("Add", 2, 2), 4);
    await byPath.close();
  }

  conn.call("Kick", "that will do");
  const { code, reason } = await conn.closed;
  equal([code, reason], [CloseCode.ClosedByRemote, "that will do"]);
}

export async function values(stage: Stage): Promise<void> {
  const conn = await stage.connect();
  const exact: Exact = {
    Big: 2n ** 64n - 1n,
    Small: -(2n ** 63n),
    ByID: new Map<number | bigint, string>()
      .set(1, "a")
      .set(2n ** 53n, "b")
      .set(2n ** 53n + 1n, "c"),
    ByPoint: new Map([[[1, 2], true]]),
    Names: JSON.parse('{"__proto__": 1, "constructor": 2}'),
    When: new Date(1_700_000_000_123),
  };
  equal(await conn.invoke("Exact", exact), exact);

  const door = await conn.invoke("Door");
  equal(door, new Ref(2n ** 62n + 1n));
  equal(await conn.with({ object: door }).invoke("Door.Knock", door), door.id);
  await rejects(conn.with({ object: 5 }).invoke("Door.Knock", door), { code: Code.ObjectDoesNotExist });

  // Both directions pass their channel's credit.
  const large = Uint8Array.from(range(1 << 20), (i) => i % 251);
  const echoed = await conn.invoke("Echo", large);
  check(echoed instanceof Uint8Array && large.every((byte, i) => echoed[i] === byte), "the large value changed");
  let flooded = 0;
  conn.register("Chunk", () => flooded++);
  conn.call("Flood", 30);
  for (const n of range(30)) conn.call("Record", 0, n, large.subarray(0, 100_000));
  equal(await conn.invoke("Recorded", 0), range(30));
  await until(() => flooded === 30);
  await conn.close();
}

export async function streams(stage: Stage): Promise<void> {
  const conn = await stage.connect();
  equal(await collect(conn.stream("Count", 3)), [0, 1, 2]);
  await rejects(collect(conn.stream("Count", -1)), { code: 256 });
  for await (const n of conn.stream("Count", 1e9)) if (n === 10) break;
  await conn.invoke("Waited");
  equal(await conn.invoke("Sum", conn.stream("Count", 1000)), 499_500);
  await rejects(conn.invoke("Sum", conn.stream("Count", -1)), { name: "CallError" });

  const sizes = [0, 1, 300_000, 5, 70_000];
  async function* chunks(): AsyncGenerator<Uint8Array> {
    for (const size of sizes) yield new Uint8Array(size).fill(size);
  }
  const mirrored = await collect(conn.stream("Mirror", chunks()));
  equal(
    mirrored.map((chunk) => chunk.filter((byte) => byte === chunk.length % 256).length),
    sizes,
  );

  conn.register("Squares", async function* (numbers: AsyncIterable<number>) {
    for await (const n of numbers) yield n * n;
  });
  equal(await conn.invoke("Relay", 4), 14);
  await conn.close();
}

export async function rooms(stage: Stage): Promise<void> {
  const conn = await stage.connect();
  await rejects(conn.join({ kind: "duel" }), { code: CloseCode.NoSuchRoom });
  const first = await conn.join({ kind: "duel", labels: { map: "ice" }, create: true });
  const second = await conn.createRoom({ kind: "duel", labels: { map: "dunes" } });
  equal([await first.invoke("Map"), await second.invoke("Map")], ["ice", "dunes"]);
  await until(async () => (await conn.rooms()).length === 2);
  equal(
    (await conn.rooms({ labels: { map: "ice" } })).map(({ id, maxClients }) => [id, maxClients]),
    [[first.info.id, 1]],
  );

  // The room has one seat, so this join must not overtake the goodbye.
  void second.close();
  await (await conn.join({ id: second.info.id })).close();

  first.call("MoveMe");
  const next = nextRoom(await first.closed);
  check(next, `the room ended with ${first.closeCause}`);
  const third = await conn.join(next);
  equal(await third.invoke("Map"), "next");
  equal(await conn.invoke("Add", 1, 2), 3);
  await conn.close();
  equal((await third.closed).code, CloseCode.Closed);
}

export async function refusals(stage: Stage): Promise<void> {
  await rejects(stage.connect({ credentials: "wrong" }), { code: CloseCode.BadCredentials, reason: "wrong password" });
  await rejects(stage.connect({ credentials: "crowd" }), { code: CloseCode.Full });
  await rejects(stage.connect({ version: "v0" }), { code: CloseCode.WrongVersion });
  const conn = await stage.connect();
  await stage.order("ban");
  equal((await conn.closed).code, CloseCode.Banned);
}

export async function shutdown(stage: Stage): Promise<void> {
  const conn = await stage.connect();
  let draining = false;
  conn.onDraining(() => (draining = true));
  conn.register("Double", async (n: number) => {
    await stage.order("shutdown");
    await until(() => draining);
    await rejects(conn.invoke("Add", 1, 2), { code: Code.Busy, notRun: true });
    return 2 * n;
  });
  equal(await conn.invoke("Ask", 4), 8);
  equal((await conn.closed).code, CloseCode.ClosedByRemote);
}

export async function elsewhere(stage: Stage): Promise<void> {
  const conn = await stage.connect({ credentials: "ada" });
  const first = await conn.join({ kind: "far", create: true });
  equal([await first.invoke("WhoAmI"), first.carrier], ["ada", stage.setting.carrier]);
  check(first.address !== conn.address, "the room is on the first server");
  await rejects(conn.join({ kind: "far" }), { code: CloseCode.Full });

  // The room has one seat, so this join must not overtake the goodbye. It goes by the first server, too.
  void first.close();
  const second = await first.join({ kind: "far" });
  equal(second.info.id, first.info.id);
  await until(async () => (await conn.invoke("Guests")) === 1);

  conn.call("Kick", "the first server has had enough");
  await conn.closed;
  equal(await second.invoke("WhoAmI"), "ada");
  await conn.close();
  equal(second.closeCause?.code, CloseCode.Closed);
  const watcher = await stage.connect();
  await until(async () => (await watcher.invoke("Guests")) === 0);
  await watcher.close();
}

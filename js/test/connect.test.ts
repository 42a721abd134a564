import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { Kind } from "../src/frames/frame.js";
import { CloseCode, type Connection, ConnectionError, connect, stayConnected } from "../src/index.js";
import { Arrivals } from "../src/link/acks.js";
import { encodeEnvelope, Payload, parseEnvelope } from "../src/link/envelope.js";
import { encodeRequest, Verb } from "../src/rooms.js";
import { admit, FakeServer, fakeWebSocket, welcome, withConnection } from "./fake-server.js";
import { hex, quotedHex, Random, tableAfter } from "./support.js";

const full = hex("03 02 00");
const banned = hex("03 03 04 73 70 61 6d");
const webrtc = `webrtc://127.0.0.1:7777#${"ab".repeat(32)}`;

test("messages are as wire-web.md gives them", () => {
  const vectors = tableAfter("wire-web.md", "### Message vectors").map(([, cell]) => quotedHex(cell));
  const envelopes = vectors.map(parseEnvelope);
  assert.deepEqual(envelopes.map(encodeEnvelope), vectors);
  const [first = assert.fail(), second] = envelopes;
  const arrivals = new Arrivals();
  for (const [number, index] of [
    [2, 1],
    [5, undefined],
    [1, 0],
  ] as const)
    arrivals.record({ ...first, number, index }, 10);
  assert.deepEqual(arrivals.ack(13), second?.ack);
});

test("the addresses are tried in order, and the connection says which answered", async () => {
  const servers: FakeServer[] = [];
  const WebSocket = fakeWebSocket((server, url) => {
    servers.push(server);
    if (url.includes("broken")) server.emit("close");
    if (url.includes("full")) admit(server, full);
    if (url === "wss://good/") admit(server);
  });
  const addresses = [webrtc, "ws://silent/", "ws://broken/", "ws://full/", "https://good/", "ws://unused/"];
  const conn = await connect(addresses, { WebSocket, timeout: 10 });
  assert.deepEqual([conn.address, conn.carrier], ["https://good/", "websocket"]);
  assert.deepEqual(
    servers.map(({ isClosed }) => isClosed),
    [true, true, true, false],
  );
  await conn.close();
  await assert.rejects(connect(addresses.slice(0, 4), { WebSocket, timeout: 10 }), { code: CloseCode.Full });
  await assert.rejects(connect(addresses.slice(0, 3), { WebSocket, timeout: 10 }), {
    code: CloseCode.NoAnswer,
    message: /7777: there is no WebRTC.*silent\/: it did not open.*broken\/: the WebSocket closed/,
  });
});

test("what cannot be dialled is explained", async (t) => {
  await assert.rejects(connect("example.com:7777#abcd"), /is not a webrtc:\/\/, ws:\/\/ or wss:\/\/ address/);
  await assert.rejects(connect(`${webrtc}\r\na=x`), /is not webrtc:\/\/IP:PORT#HASH/);
  await assert.rejects(connect([]), /no address/);
  await assert.rejects(connect(webrtc, { credentials: "x".repeat(8193) }), /limit is 8192/);
  const { WebSocket } = globalThis;
  t.after(() => Object.assign(globalThis, { WebSocket }));
  Object.assign(globalThis, { WebSocket: undefined });
  await assert.rejects(connect("ws://127.0.0.1/"), {
    code: CloseCode.Unsupported,
    message: /Node 22.*option WebSocket/,
  });
});

test("an abort ends an attempt, and closes its socket", async () => {
  const controller = new AbortController();
  let server = new FakeServer();
  const WebSocket = fakeWebSocket((socket) => {
    server = socket;
    controller.abort();
  });
  await assert.rejects(connect("ws://a/", { WebSocket, signal: controller.signal }), { name: "AbortError" });
  assert.ok(server.isClosed);
});

test("calls that overtake the welcome wait for their handlers, and run before a goodbye is heard", async () => {
  const WebSocket = fakeWebSocket((server) => {
    server.emit("open");
    server.say("`81 00 01 41 91 07`");
    server.sendPayload(Payload.notice, welcome);
    server.sendPayload(Payload.notice, banned);
  });
  const conn = await connect("ws://a/", { WebSocket });
  const heard: number[] = [];
  conn.register("A", (n: number) => heard.push(n));
  assert.equal((await conn.closed).reason, "spam");
  assert.deepEqual(heard, [7]);
});

test("closing says goodbye only once what was queued has arrived", () =>
  withConnection(async (conn, server) => {
    server.acknowledges = false;
    conn.call("A");
    const closing = conn.close("bye");
    assert.throws(() => conn.call("A"), { code: CloseCode.Closed });
    assert.equal(await server.heard(), "`81 01 01 41 90`");
    assert.equal(server.notices.length, 1);
    server.acknowledges = true;
    server.acknowledge();
    await closing;
    assert.deepEqual(server.notices[1], hex("03 00 03 62 79 65"));
    assert.ok(server.isClosed);
  }));

test("an unreliable call is dropped while the socket is backed up, and a reliable one is not", () =>
  withConnection(async (conn, server) => {
    server.bufferedAmount = 100_000;
    conn.with({ reliability: "unreliable" }).call("A");
    conn.call("B");
    assert.equal(await server.heard(), "`81 02 01 42 90`");
    server.bufferedAmount = 0;
    server.acknowledge();
    assert.equal(await server.heard(), "nothing");
  }));

test("ten seconds of silence lose the connection", async (t) => {
  let now = 0;
  t.mock.method(performance, "now", () => now);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const pass = (ms: number) => {
    for (const end = now + ms; now < end; now += 50) t.mock.timers.tick(50);
  };
  const conn = await connect("ws://a/", { WebSocket: fakeWebSocket((server) => admit(server)) });
  await nextTurn();
  pass(9900);
  assert.deepEqual([conn.silence, conn.closeCause], [9900, undefined]);
  pass(1000);
  assert.equal(conn.closeCause?.code, CloseCode.Timeout);
});

test("staying connected waits longer each time, fetches fresh credentials, and stops at a ban", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const answers = [full, welcome, full, full, full, full, full, banned];
  const tickets: string[] = [];
  const waits: number[] = [];
  let fetched = 0;
  let server = new FakeServer();
  const staying = stayConnected("ws://a/", () => server.emit("close"), {
    credentials: () => (++fetched === 1 ? Promise.reject(new Error("offline")) : `ticket ${fetched}`),
    onRetry: (_, wait) => waits.push(wait),
    WebSocket: fakeWebSocket((socket) => {
      server = socket;
      admit(server, answers.shift());
      tickets.push(/ticket \d+/.exec(Buffer.concat(server.notices).toString())?.[0] ?? "none");
    }),
  });
  const ended = assert.rejects(staying, { code: CloseCode.Banned, reason: "spam" });
  while (answers.length > 0) {
    await nextTurn();
    t.mock.timers.tick(200);
  }
  await ended;
  assert.deepEqual(
    tickets,
    [2, 3, 4, 5, 6, 7, 8, 9].map((n) => `ticket ${n}`),
  );
  const limits = [250, 500, 1000, 2000, 4000, 8000, 15_000, 15_000];
  assert.ok(
    limits.every((limit, i) => (waits[i] ?? 0) >= limit / 2 && (waits[i] ?? 0) <= limit),
    `${waits}`,
  );
});

test("staying connected ends with the application's close, abort or exception", async () => {
  const WebSocket = fakeWebSocket((server) => admit(server));
  await stayConnected("ws://a/", (conn) => conn.close(), { WebSocket });
  await assert.rejects(
    stayConnected("ws://a/", () => assert.fail("a bug"), { WebSocket }),
    /a bug/,
  );
  const controller = new AbortController();
  let closed: Promise<ConnectionError> | undefined;
  const abort = (conn: { closed: Promise<ConnectionError> }) => {
    closed = conn.closed;
    controller.abort();
  };
  await stayConnected("ws://a/", abort, { WebSocket, signal: controller.signal });
  assert.equal((await closed)?.code, CloseCode.Closed);
  const credentials = () => Promise.reject(new ConnectionError(CloseCode.BadCredentials, "signed out"));
  await assert.rejects(
    stayConnected("ws://a/", assert.fail.bind(null, "connected"), { WebSocket, credentials }),
    /signed out/,
  );
});

test("staying connected fetches fresh addresses, and keeps its secrets when only the certificate is new", async () => {
  const fetched = [
    () => assert.fail("offline"),
    () => [webrtc, "ws://a/"],
    () => [webrtc.replace("#ab", "#cd"), "ws://a/"],
  ];
  let server = new FakeServer();
  const WebSocket = fakeWebSocket((socket) => {
    server = socket;
    admit(server);
  });
  const joins: Uint8Array[] = [];
  const connected = async (conn: Connection) => {
    conn.join({ id: "x" }).catch(() => undefined);
    await nextTurn();
    joins.push(...server.shareBundles);
    if (fetched.length > 0) server.emit("close");
    else await conn.close();
  };
  await stayConnected(() => fetched.shift()?.() ?? [], connected, { WebSocket });
  assert.equal(joins.length, 2);
  assert.deepEqual(joins[0], joins[1]);
});

test("rooms are as wire-rooms.md gives them", () =>
  withConnection(async (conn, server) => {
    const rows = tableAfter("wire-rooms.md", "## Test vectors").map(([, cell]) => quotedHex(cell?.replace("ii", "69")));
    const row = (i: number) => rows[i] ?? assert.fail(`no row ${i}`);
    const host = async (...numbers: number[]) => {
      await nextTurn();
      for (const i of numbers) server.sendPayload(Payload.reliableBundle, row(i));
    };
    const info = {
      id: "i".repeat(24),
      kind: "match",
      labels: { map: "ice" },
      clients: 1,
      maxClients: 8,
      locked: false,
    };
    const query = { kind: "match", labels: { map: "ice" }, create: true };
    assert.deepEqual(encodeRequest(Verb.joinOrCreate, query, hex("")), row(0).subarray(2));
    const [room] = await Promise.all([conn.join(query), host(1)]);
    assert.deepEqual(room.info, info);

    for (let number = 2; number < 18; number += 2) conn.rooms().catch(() => undefined);
    const [list] = await Promise.all([conn.rooms(), host(4, 3, 5)]);
    assert.deepEqual(server.shareBundles[9], row(2));
    assert.deepEqual(list, [info]);
    await Promise.all([assert.rejects(conn.join({ id: "x" }), { code: CloseCode.NoSuchRoom }), host(7)]);

    await room.close();
    assert.deepEqual(server.shareBundles.at(-1), hex("a2 00 03 00 00"));
    assert.equal(conn.closeCause, undefined);
  }));

test("mutated bytes at every layer end the connection as malformed, or do no harm", async (t) => {
  const logged = t.mock.method(console, "error", () => undefined);
  const cells = (page: string, ...lines: string[]) =>
    lines.flatMap((line) =>
      tableAfter(page, line).flatMap(
        (row) =>
          row
            .slice(1)
            .join()
            .match(/`[\da-f *]+`/g) ?? [],
      ),
    );
  const tables = ["What a caller sends", "What a receiver", "Streams that a receiver", "Outcomes in version 2"];
  const messages = cells("wire-calls.md", ...tables.map((title) => `### ${title}`)).map(quotedHex);
  const bundles = [...cells("wire.md", "### Frame vectors"), ...cells("wire-rooms.md", "## Test vectors")].map(
    quotedHex,
  );
  const envelopes = cells("wire-web.md", "### Message vectors").map(quotedHex);
  const prototype = Object.getOwnPropertyNames(Object.prototype);

  const play = (seed: number) =>
    withConnection(async (conn, server) => {
      const random = new Random(seed);
      for (const name of ["Add", "Count", "Sum", "Double"]) conn.register(name, (...args: unknown[]) => args.at(-1));
      conn.onError(() => undefined);
      const pending = Promise.allSettled([conn.invoke("A"), conn.stream("B").next(), conn.join({ id: "x" })]);
      for (let step = 0; step < 10; step++) {
        await nextTurn();
        const pick = (from: Uint8Array[]) => (step % 3 ? random.pick(from) : random.mutate(random.pick(from)));
        if (seed % 8 === 0) server.sendRaw(pick(envelopes));
        else if (seed % 8 === 1) server.sendPayload(Payload.reliableBundle, pick(bundles));
        else server.sendMessage(Kind.control, pick(messages));
      }
      server.emit("close");
      await pending;
      const { cause } = await conn.closed;
      assert.ok(cause === undefined || (cause as Error).name === "MalformedError", `seed ${seed}: ${cause}`);
    });
  await Promise.all(Array.from({ length: 1500 }, (_, seed) => play(seed)));
  await sleep(1);
  assert.deepEqual(
    logged.mock.calls.map((call) => call.arguments),
    [],
  );
  assert.deepEqual(Object.getOwnPropertyNames(Object.prototype), prototype);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Writer } from "../src/bytes.js";
import { Kind } from "../src/frames/frame.js";
import { CallError, CloseCode, Code, Ref } from "../src/index.js";
import { withConnection } from "./fake-server.js";
import { hex, tableAfter } from "./support.js";

const ignore = () => undefined;

test("a caller sends what wire-calls.md gives", () =>
  withConnection(async (conn, server) => {
    const controller = new AbortController();
    const steps = [
      () => conn.call("PrintNumber", 10),
      () => conn.call("PrintNumber", 10),
      () => conn.with({ channel: 1 }).call("PrintNumber", 10),
      () => {
        server.say("control `4c 01`");
        conn.with({ reliability: "unreliable" }).call("PrintNumber", 10);
      },
      undefined, // this client sends no times
      () => conn.with({ object: new Ref(300) }).call("Heal", 5),
      () => conn.signal("Boom"),
      () => void conn.with({ signal: controller.signal }).invoke("Add", 1, 2).catch(ignore),
      () => controller.abort(),
      () => assert.rejects(conn.with({ timeout: 5 }).invoke("Add", 1, 2), { code: Code.DeadlineExceeded }),
      () => conn.with({ headers: { k: "v" } }).call("PrintNumber", 10),
    ];
    const rows = tableAfter("wire-calls.md", "### What a caller sends");
    assert.equal(rows.length, steps.length);
    for (const [i, [name, messages]] of rows.entries()) {
      await steps[i]?.();
      if (steps[i]) assert.equal(await server.heard(), messages, name);
    }
  }));

test("a receiver answers what wire-calls.md gives", () =>
  withConnection(async (conn, server) => {
    conn.register("Add", (a: number, b: number) => a + b);
    conn.register("Nop", ignore);
    conn.register("Buy", () => Promise.reject(new CallError(256, "no")));
    for (const [name, receives = "", sends] of tableAfter("wire-calls.md", "### What a receiver answers")) {
      server.say(receives);
      assert.equal(await server.heard(), sends, name);
    }
  }));

test("full answers are as wire-calls.md gives them, in both directions", () =>
  withConnection(async (conn, server) => {
    const [tag = [], buy = [], unknown = [], , draining = []] = tableAfter(
      "wire-calls.md",
      "### Outcomes in version 2",
    );
    const details = [{ type: "Left", value: 2 }];
    conn.register("Buy", () => Promise.reject(new CallError(256, "no", { details })));
    for (const [name, receives = "", sends] of [buy, unknown]) {
      server.say(receives);
      assert.equal(await server.heard(), sends, name);
    }

    const seen: unknown[] = [];
    conn.onDraining(() => seen.push("draining"));
    const requests = Promise.all([
      conn.with({ onHeaders: (headers) => seen.push(headers) }).invoke("Tag"),
      assert.rejects(conn.invoke("Buy"), { code: 256, text: "no", function: "Buy", details, notRun: false }),
      assert.rejects(conn.invoke("X"), { code: Code.FunctionNotRegistered, notRun: true }),
    ]);
    server.say([tag[2], buy[2], unknown[2], draining[2]].join());
    await requests;
    assert.deepEqual(seen, [new Map([["k", "v"]]), "draining"]);
  }));

test("an asynchronous handler holds up its own channel only", () =>
  withConnection(async (conn, server) => {
    const ran: number[] = [];
    let finish = ignore as () => void;
    conn.register("A", () => new Promise<void>((resolve) => (finish = resolve)));
    conn.register("B", (n: number) => ran.push(n));
    server.say("`81 00 01 41 90`, `81 00 01 42 91 01`");
    server.sendMessage(Kind.reliableOrdered, hex("81 00 01 42 91 02"), 1);
    await server.heard();
    assert.deepEqual(ran, [2]);
    finish();
    await server.heard();
    assert.deepEqual(ran, [2, 1]);
  }));

test("a handler's signal follows the caller, and nests the requests that are made with it", () =>
  withConnection(async (conn, server) => {
    const signals: AbortSignal[] = [];
    conn.register("A", function () {
      signals.push(this.signal);
      return conn.with({ signal: this.signal }).invoke("B");
    });
    server.say("`83 00 01 41 01 90 4e 90`");
    assert.equal(await server.heard(), "control `83 01 01 42 01 b0 ea 01 90`");
    server.say("control `4b 01`");
    assert.match(await server.heard(), /^control `4b 01`, control `49 09 01 41 01 /);
    server.say("`83 00 01 41 02 05 90`");
    for (let waits = 0; waits < 1000 && !signals[1]?.aborted; waits++) await sleep(5);
    assert.equal(signals[1]?.reason.code, Code.DeadlineExceeded);
  }));

test("a handler's exception stays here, and a result that cannot travel is BadResult", (t) =>
  withConnection(async (conn, server) => {
    const logged = t.mock.method(console, "error", ignore);
    conn.register("A", () => assert.fail("a secret"));
    conn.register("B", () => Symbol());
    conn.register("C", ignore)();
    server.say("`83 00 01 41 01 64 90`");
    assert.equal(await server.heard(), "control `49 0a 01 41 01`");
    assert.match(String(logged.mock.calls[0]?.arguments[0]), /a secret/);
    server.say("`83 00 01 42 02 64 90`");
    assert.match(await server.heard(), /^control `49 0d /);
    server.say("`81 00 01 43 90`");
    assert.equal(await server.heard(), "control `49 04 01 43 00`");
    server.say("`81 00 01 42 c1`");
    assert.match(await server.heard(), /^control `49 07 /);
  }));

test("a wrong call is refused before anything is sent, and leaves its name unbound", () =>
  withConnection(async (conn, server) => {
    assert.throws(() => conn.with({ channel: 32 }).call("A"), /channel is 32/);
    assert.throws(() => conn.with({ reliability: "control" as "reliable" }).call("A"), /not a reliability/);
    assert.throws(() => conn.with({ headers: { k: "v".repeat(5000) } }).call("A"), /headers/);
    assert.throws(() => conn.with({ object: {} }).call("A"), { code: Code.ObjectDoesNotExist });
    assert.throws(() => conn.call("A", new Uint8Array(4 << 20)), /limit/);
    assert.throws(() => conn.call(""), /1 to 255/);
    await assert.rejects(conn.with({ signal: AbortSignal.abort() }).invoke("A"), { name: "AbortError" });
    conn.call("A");
    assert.equal(await server.heard(), "`81 01 01 41 90`");
  }));

test("a server that reads nothing fills the send queue, and one that asks too much is told Busy", () =>
  withConnection(async (conn, server) => {
    conn.register("A", () => new Promise(ignore));
    for (let id = 1; id <= 257; id++) {
      server.sendMessage(
        Kind.reliableOrdered,
        new Writer().append(hex("83 00 01 41")).varint(id).append(hex("ff 7f 90")).bytes(),
      );
    }
    assert.equal(await server.heard(), "control `4d 01 00 00 0b 01 41 81 02`");
    server.acknowledges = false;
    const flood = () => Array.from({ length: 10 }, () => conn.call("A", new Uint8Array(1 << 20)));
    assert.throws(flood, { code: Code.Busy });
  }));

test("the arguments of handlers that have not finished share a budget", () =>
  withConnection(async (conn, server) => {
    const finishers: (() => void)[] = [];
    conn.register("A", () => new Promise<void>((resolve) => finishers.push(resolve)));
    const heavy = new Writer().append(hex("81 00 01 41 91 dd")).u32(600_000).append(hex("90*600000")).bytes();
    for (const channel of [0, 1, 2]) server.sendMessage(Kind.reliableOrdered, heavy, channel);
    assert.match(await server.heard(), /^control `49 0b 01 41 00 /);
    assert.equal(finishers.length, 2);
    finishers[0]?.();
    await server.heard();
    server.sendMessage(Kind.reliableOrdered, heavy, 2);
    assert.equal(await server.heard(), "nothing");
    assert.equal(finishers.length, 3);
  }));

test("a failure's text cannot drive a terminal", () =>
  withConnection(async (conn, server) => {
    const errors: CallError[] = [];
    conn.onError((error) => errors.push(error));
    server.say("control `49 09 01 41 00 1b 0a`");
    assert.equal(errors[0]?.message, "call A: HandlerFailed: \\u{1b}\\u{a}");
    assert.equal(errors[0]?.text, "\x1b\n");
  }));

test("each violation ends the connection, and its open requests", async () => {
  const violations = [
    "``",
    "control ``",
    "`81 00 05 41`",
    "`81 00 00 90`",
    "`a3 00 01 41 01 64 90`",
    "`83 00 01 41 00 64 90`",
    "`c1 00 01 41 01 90`",
    "`c3 00 01 41 01 64 04 90`",
    "`4a 01`",
    "control `81 00 01 41 90`",
    "`81 80 10 01 41 90`",
    "`81 01 01 41 90`, `81 01 01 42 90`",
    "control `49 09 00 01 41*801`",
  ];
  for (const violation of violations) {
    await withConnection(async (conn, server) => {
      const request = conn.invoke("A");
      server.say(violation);
      await assert.rejects(request, { code: CloseCode.Protocol }, violation);
      assert.deepEqual(server.notices.at(-1)?.subarray(0, 2), hex("03 07"), violation);
    });
  }
});

test("a request that the notice of closing rules out has not run", () =>
  withConnection(async (conn, server) => {
    const notRun = (channel: number, timeout?: number) =>
      conn
        .with({ channel, timeout })
        .invoke("F")
        .catch((error) => error.notRun);
    const open = [0, 0, 1, 1, 2].map((channel) => notRun(channel));
    server.say("control `58 00 01 04`, control `58 00 02 03`");
    assert.equal(await notRun(0, 0), true);
    server.emit("close");
    assert.deepEqual(await Promise.all(open), [false, true, false, true, true]);
    await assert.rejects(conn.invoke("F"), { code: CloseCode.Reset, notRun: true });
    assert.equal(conn.closeCause?.notRun, false);
  }));

test("with no notice of closing, an open request may have run", () =>
  withConnection(async (conn, server) => {
    const open = conn.invoke("F");
    server.emit("close");
    await assert.rejects(open, { code: CloseCode.Reset, notRun: false });
  }));

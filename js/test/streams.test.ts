import assert from "node:assert/strict";
import { test } from "node:test";
import { Writer } from "../src/bytes.js";
import { Control, control } from "../src/calls/messages.js";
import { Kind } from "../src/frames/frame.js";
import { CallError, CloseCode, Code } from "../src/index.js";
import { encode } from "../src/values/encode.js";
import { withConnection } from "./fake-server.js";
import { Random, tableAfter } from "./support.js";

async function* streamOf<T>(...items: T[]): AsyncGenerator<T> {
  yield* items;
}

/** Returns a stream's items, followed by its error if it has one. */
async function collect(stream: AsyncIterable<unknown>): Promise<unknown[]> {
  const items: unknown[] = [];
  try {
    for await (const item of stream) items.push(item);
  } catch (error) {
    items.push(error);
  }
  return items;
}

/** The client sends each item in a message of its own, where the vectors have two in one. */
function joinData(cell: string): string {
  return cell.replace(/(`5[14] (..) 00 01 01)`, control `5[14] \2 02/, "$1");
}

test("a receiver serves streams as wire-calls.md gives", () =>
  withConnection(async (conn, server) => {
    conn.register("Count", async function* (to: number) {
      yield* [1, 2].slice(0, to);
      if (to > 2) throw new CallError(256, "no");
    });
    conn.register("Sum", async (numbers: AsyncIterable<number>) => {
      let sum = 0;
      for await (const n of numbers) sum += n;
      return sum;
    });
    conn.register("Double", async function* (numbers: AsyncIterable<number>) {
      for await (const n of numbers) yield 2 * n;
    });
    for (const [name, receives = "", sends] of tableAfter("wire-calls.md", "### Streams that a receiver serves")) {
      server.say(receives);
      assert.equal(joinData(await server.heard()), sends, name);
    }
  }));

test("a caller opens streams as wire-calls.md gives", () =>
  withConnection(async (conn, server) => {
    const results: unknown[] = [];
    const readOne = async () => {
      for await (const n of conn.with({ timeout: 5000 }).stream("Count", 9)) return n;
    };
    for (const [row, [name, receives = "", sends]] of tableAfter(
      "wire-calls.md",
      "### Streams that a caller opens",
    ).entries()) {
      if (row === 0) results.push(conn.invoke("Sum", streamOf(1, 2)));
      if (row === 3) results.push(readOne());
      server.say(receives);
      assert.equal(joinData(await server.heard()), sends, name);
    }
    assert.deepEqual(await Promise.all(results), [3, 1]);
  }));

test("items arrive once and in order, however the stream is cut and shuffled", async () => {
  for (let seed = 0; seed < 20; seed++) {
    await withConnection(async (conn, server) => {
      const random = new Random(seed);
      const items = Array.from({ length: 100 }, () => random.bytes(random.below(300)));
      const bytes = items.reduce((writer, item) => writer.prefixed(encode(item)), new Writer()).bytes();
      const messages = [control(Control.resultEnd, 1).varint(bytes.length).u8(Control.reply).varint(1)];
      for (let offset = 0, size = 0; offset < bytes.length; offset += size) {
        size = 1 + random.below(500);
        messages.push(
          control(Control.resultData, 1)
            .varint(offset)
            .append(bytes.subarray(offset, offset + size)),
        );
      }
      const read = collect(conn.stream("A"));
      while (messages.length > 0) {
        await server.heard();
        for (const message of messages.splice(random.below(messages.length), 1))
          server.sendMessage(Kind.control, message.bytes());
      }
      assert.deepEqual(await read, items, `seed ${seed}`);
    });
  }
});

test("a stream that was cut short or is broken never looks complete", async () => {
  const endings: [string, number][] = [
    ["", CloseCode.Reset],
    ["control `52 01 04 4a 01`", CloseCode.Reset],
    ["control `4a 01`", Code.BadResult],
    ["control `51 01 02 05`, control `52 01 03 4a 01`", Code.BadResult],
    ["control `51 01 02 01 c1`", Code.BadResult],
    ["control `51 01 02 ff ff ff 7f`", Code.BadResult],
    ["control `51 01 02 05`, control `52 01 03 49 80 02 00 01`", 256],
    ["control `51 01 01 07`", CloseCode.Protocol],
    ["control `51 01 09 07`, control `51 01 08 07 07`", CloseCode.Protocol],
    ["control `51 01 80 80 04 07`", CloseCode.Protocol],
    ["control `52 01 01 4a 01`", CloseCode.Protocol],
    ["control `52 01 02 4a 02`", CloseCode.Protocol],
  ];
  for (const [ending, code] of endings) {
    await withConnection(async (conn, server) => {
      const read = collect(conn.stream("A"));
      server.say("control `51 01 00 01 07`");
      await server.heard();
      server.say(ending);
      await server.heard();
      server.emit("close");
      const [item, error] = await read;
      assert.equal(item, 7, ending);
      assert.equal((error as CallError | undefined)?.code, code, ending);
    });
  }
});

test("a writer stops at its credit, and its source is closed when the answer comes", () =>
  withConnection(async (conn, server) => {
    let made = 0;
    let closed = false;
    async function* endless(): AsyncGenerator<Uint8Array> {
      try {
        for (; ; made++) yield new Uint8Array(1019); // 1,024 bytes of the stream
      } finally {
        closed = true;
      }
    }
    const result = conn.invoke("A", endless());
    server.say("control `50 01`");
    await server.heard();
    assert.equal(made, 64);
    server.say("control `56 01 80 80 08`");
    await server.heard();
    assert.equal(made, 128);
    server.say("control `4a 01 05`");
    assert.equal(await result, 5);
    await server.heard();
    assert.ok(closed);
  }));

// The game of the test vectors in docs/wire-replication.md, and ways to write other messages by hand.
import { readFileSync } from "node:fs";
import { World, type WorldOptions } from "../../src/index.js";
import { decode } from "../../src/values/decode.js";
import type { Fields } from "../../src/values/value.js";
import { BitWriter } from "../../src/world/bits.js";
import { hex } from "../support.js";
import { FakeServer } from "./server.js";

/** Returns the lines of a page's fenced block, with each indented one joined to the one above. */
export function vectors(page: string, label: string): string[] {
  const block = readFileSync(`../docs/${page}`, "utf8").replaceAll("\r", "").split(`\`\`\`${label}\n`)[1];
  if (!block) throw new Error(`${page} has no ${label}`);
  return block.slice(0, block.indexOf("\n```")).replaceAll("\n    ", " ").split("\n");
}

export const session = vectors("wire-replication.md", "vectors2");

export function bytesOf(line: string): Uint8Array {
  return hex(line.split(" ").slice(2).join(" "));
}

/** Door and Hero, as the Go client describes them in its hello. */
export const heroTypes = (decode(bytesOf(session[1] ?? "")) as Fields[])[0]?.types;

export const heroGuide = {
  objects: [
    {},
    {
      calls: [
        { name: "Ask", kind: "server", result: 1 },
        { name: "Cry", kind: "multicast" },
      ],
    },
  ],
};

/** Has a world join a server that welcomes it as client 2. */
export function welcome(types: unknown, guide: unknown, options: WorldOptions = {}, world = new World(options)) {
  const server = new FakeServer();
  const joined = world.join(server.connection());
  joined.catch(() => {}); // a test that cares awaits it
  server.call("replica.welcome", 2, 0, 0, types, { guide, epoch: 1, token: "secret" });
  return { world, server, joined };
}

/** Has a world join a server with one type, T, which has the fields. */
export function welcomeWith(fields: object[], options?: WorldOptions) {
  return welcome([{ name: "T", fields }], { objects: [{}] }, options);
}

/** Writes a batch of the ops. */
export class BatchWriter extends BitWriter {
  constructor(version: number) {
    super();
    this.varint(0);
    this.varint(version);
  }

  op(code: number, ...counts: number[]): this {
    this.bits(code, 4);
    for (const count of counts) this.count(count);
    return this;
  }

  /** Spawns objects of the first type as one node of client 2's. Each has its handle plus 1 as its ID. */
  spawn(...handles: number[]): this {
    this.op(1, handles.length - 1);
    for (const handle of handles) {
      this.count(handle);
      this.count(0);
      this.varint(handle + 1);
    }
    this.count(2);
    this.bits(0, 1 + 2 + 8); // it is not simulated, and has no parent and no data
    return this;
  }

  parent(handle: number, parent: number): this {
    this.op(4, handle).bits(1, 2);
    this.count(parent);
    return this;
  }

  /** Gives an object's only field the contents that write writes. */
  value(handle: number, write: (bits: BitWriter) => void): this {
    this.op(5, handle).bits(0b110, 3); // nothing is zeroed; the field; its age
    write(this);
    return this;
  }

  at(time: number): this {
    this.op(11).varint(time);
    return this;
  }

  send(server: FakeServer): unknown {
    return server.call("replica.sync", this.op(0).bytes(), false);
  }
}

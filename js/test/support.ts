import { readFileSync } from "node:fs";

/** Parses bytes as the documents write them: `01 02 cc*20`. */
export function hex(text: string): Uint8Array {
  const bytes = text
    .split(/\s+/)
    .filter(Boolean)
    .flatMap((word) => {
      const [byte = "", times = "1"] = word.split("*");
      if (!/^[0-9a-f]{2}$/.test(byte)) throw new Error(`${word} is not a byte`);
      return Array<number>(Number(times)).fill(Number.parseInt(byte, 16));
    });
  return Uint8Array.from(bytes);
}

/** Returns the cells of the first table after a line of a page in docs/, without its header. */
export function tableAfter(page: string, line: string): string[][] {
  const text = readFileSync(`../docs/${page}`, "utf8");
  const start = text.indexOf(`\n${line}`);
  const table = /(^\|.*\n)+/m.exec(text.slice(start))?.[0];
  if (start < 0 || !table) throw new Error(`${page} has no table after ${line}`);
  const rows = table.trim().split("\n").slice(2);
  return rows.map((row) => row.slice(2, -2).split(" | "));
}

/** Returns the bytes between the first backquotes of a cell. */
export function quotedHex(cell = ""): Uint8Array {
  return hex(cell.split("`")[1] ?? "none");
}

/** A seeded source of random numbers: a linear congruential generator, of which only the high bits are used. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed + 1, 0x9e3779b1);
  }

  /** Returns a whole number from 0 up to, but not including, limit. */
  below(limit: number): number {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.#state / 2 ** 32) * limit);
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  bytes(length: number): Uint8Array {
    return Uint8Array.from({ length }, () => this.below(256));
  }

  /** Returns a copy in which a few bytes are changed, added or removed. */
  mutate(original: Uint8Array): Uint8Array {
    const bytes = [...original];
    for (let edits = 1 + this.below(3); edits > 0; edits--) {
      const added = this.pick([[], [this.below(256)], [0xff, 0xff, 0xff, 0x7f]]);
      bytes.splice(this.below(bytes.length + 1), this.below(2), ...added);
    }
    return Uint8Array.from(bytes);
  }
}

// The type checker runs this test: each line that is marked must fail to compile, and no other.
import type { Connection } from "../src/index.js";

interface Game {
  functions: {
    Add(a: number, b: number): number;
    Say(text: string): void;
    Count(to: number): AsyncIterable<number>;
    Sum(numbers: AsyncIterable<number>): number;
  };
  types: object;
}

export async function typed(conn: Connection<Game>, untyped: Connection): Promise<number> {
  conn.with({ channel: 1 }).call("Say", "hi");
  // @ts-expect-error: no such function
  conn.call("Sya", "hi");
  // @ts-expect-error: a wrong argument
  conn.with({ channel: 1 }).call("Say", 1);
  // @ts-expect-error: too few arguments
  await conn.invoke("Add", 1);
  // @ts-expect-error: the result is a stream
  await conn.invoke("Count", 1);
  // @ts-expect-error: the result is not a stream
  conn.stream("Add", 1, 2);
  // @ts-expect-error: the result is a number
  (await conn.invoke("Add", 1, 2)) satisfies string;
  // @ts-expect-error: without declarations, a result is unknown
  (await untyped.invoke("Anything", untyped.stream("Else"))) satisfies number;
  return conn.invoke("Sum", conn.stream("Count", 3));
}

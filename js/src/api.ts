/**
 * What a server offers, as `farcall types` declares it. Give it to `connect`, and a wrong name or argument fails to
 * compile.
 *
 * ```ts
 * interface Game {
 *   functions: { Add(a: number, b: number): number; Count(to: number): AsyncIterable<number> };
 *   types: { Player: { Name: string } };
 * }
 * const conn = await connect<Game>(address);
 * ```
 */
export interface Api {
  /** The server's functions and methods, by name. A stream is an `AsyncIterable`, and no result is `void`. */
  functions: object;
  /** The replicated types, by name. */
  types: object;
  /** By type: the calls that an owner makes, the calls that the server makes, and what its Move takes. */
  serverCalls?: object;
  clientCalls?: object;
  inputs?: object;
}

/** The {@link Api} of a server with no declarations: any name, any arguments, and results that are `unknown`. */
export interface Untyped extends Api {
  functions: Record<string, (...args: unknown[]) => unknown>;
  types: Record<string, Record<string, unknown>>;
}

export type FunctionName<A extends Api> = keyof A["functions"] & string;

export type ArgumentsOf<F> = F extends (...args: infer Args) => unknown ? Args : never;

export type ResultOf<F> = F extends (...args: never) => infer Result ? Result : never;

/** The type of the items in a function's result. */
export type ItemOf<F> = ResultOf<F> extends AsyncIterable<infer Item> ? Item : unknown;

/** The names of the functions that return a stream, or may. */
export type StreamName<A extends Api> = {
  [Name in FunctionName<A>]: AsyncIterable<never> extends ResultOf<A["functions"][Name]> ? Name : never;
}[FunctionName<A>];

/** The names of the functions that return no stream. */
export type CallName<A extends Api> = {
  [Name in FunctionName<A>]: ResultOf<A["functions"][Name]> extends AsyncIterable<unknown> ? never : Name;
}[FunctionName<A>];

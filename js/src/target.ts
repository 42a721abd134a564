import type { Api, ArgumentsOf, CallName, ItemOf, ResultOf, StreamName, Untyped } from "./api.js";
import type { CallOptions } from "./calls/endpoint.js";
import type { Session } from "./calls/session.js";
import { CallError, Code, messageOf } from "./errors.js";

/** Makes calls on a connection, with some options. It never changes, so it can be kept and shared. */
export class Target<A extends Api = Untyped> {
  readonly #session: Session;
  readonly #options: CallOptions;

  /** @internal */
  constructor(session: Session, options: CallOptions) {
    this.#session = session;
    this.#options = options;
  }

  /** Returns a target with these options too. Headers are added to those that it has. */
  with(options: CallOptions): Target<A> {
    const headers = { ...this.#options.headers, ...options.headers };
    return new Target(this.#session, { ...this.#options, ...options, headers });
  }

  /**
   * Makes a one-way call. It throws if the call cannot be sent, as when the connection has ended. A failure at the
   * other end goes to the connection's `onError`.
   */
  call<Name extends CallName<A>>(name: Name, ...args: ArgumentsOf<A["functions"][Name]>): void {
    this.#session.send(name, args, this.#options);
  }

  /** Like {@link call}, but runs the server's slots of that name. */
  signal(name: string, ...args: unknown[]): void {
    this.#session.outgoing.send(name, args, this.#options, true);
  }

  /** Calls a function, and resolves to its result. One argument may be an async iterable, which travels as a stream. */
  async invoke<Name extends CallName<A>>(
    name: Name,
    ...args: ArgumentsOf<A["functions"][Name]>
  ): Promise<ResultOf<A["functions"][Name]>> {
    const result = await this.#session.request(name, args, this.#options);
    try {
      return (result.length > 0 ? this.#session.line.decode(result) : undefined) as ResultOf<A["functions"][Name]>;
    } catch (error) {
      throw new CallError(Code.BadResult, messageOf(error), { function: name });
    }
  }

  /** Calls a function whose result is a stream. The call starts with the loop that reads it, and leaving that cancels it. */
  async *stream<Name extends StreamName<A>>(
    name: Name,
    ...args: ArgumentsOf<A["functions"][Name]>
  ): AsyncGenerator<ItemOf<A["functions"][Name]>, void, undefined> {
    const request = this.#session.outgoing.request(name, args, this.#options, true);
    yield* request.results() as AsyncIterable<ItemOf<A["functions"][Name]>>;
  }
}

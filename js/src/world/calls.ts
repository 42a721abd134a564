import { MalformedError } from "../bytes.js";
import type { CallOptions } from "../calls/endpoint.js";
import { refusal } from "../calls/outgoing.js";
import { CallError, Code, messageOf } from "../errors.js";
import { guarded } from "../events.js";
import { decode } from "../values/decode.js";
import type { Value } from "../values/value.js";
import { cost } from "./budget.js";
import { loose, ordered } from "./channels.js";
import { replicaOf } from "./replica.js";
import type { Session } from "./session.js";
import type { DeclaredCall, ObjectType } from "./types.js";

/** The most bytes of calls that wait for the page to have the world. */
const maxEarlyBytes = 4 << 20;

export function decodeList(bytes: Uint8Array, session?: Session): Value[] {
  const list = decode(bytes, session?.store);
  if (!Array.isArray(list)) throw new MalformedError("the arguments are no array");
  return list;
}

/** Returns the version of the batch that a server call's result waits for. */
function batchOf(reply: Uint8Array, call: DeclaredCall): number {
  try {
    const [batch] = decodeList(reply);
    if (Number.isSafeInteger(batch)) return Number(batch);
    throw new MalformedError("it names no batch");
  } catch (error) {
    throw new CallError(Code.BadResult, messageOf(error), { function: call.function });
  }
}

/** The calls that the types of one server declare, in both directions. */
export class ObjectCalls {
  readonly #session: Session;
  /** The calls that came before the page had the world, and so could listen. It is undefined from then on. */
  #early: (() => void)[] | undefined = [];
  #earlyBytes = 0;
  /** The unreliable server calls, for which it is no error if the object has gone when they arrive. */
  readonly #mayStray = new Set<string>();

  constructor(session: Session) {
    this.#session = session;
    for (const type of session.store.types) {
      for (const [name, call] of type.calls) {
        if (!call.toServer) session.endpoint.handle(call.function, (args) => this.#receive(type, name, args));
        else if (call.unreliable) this.#mayStray.add(call.function);
      }
    }
    session.endpoint.interceptFailures(
      (error) => error.code === Code.ObjectDoesNotExist && this.#mayStray.has(error.function),
    );
  }

  #receive(type: ObjectType, name: string, bytes: Uint8Array): void {
    const listeners = type.listeners.call(name);
    if (this.#early && listeners.size === 0) {
      this.#earlyBytes += bytes.length + cost.op;
      if (this.#earlyBytes > maxEarlyBytes)
        throw new CallError(Code.Busy, "too many calls came before the client was synced");
      this.#early.push(() => this.#receive(type, name, bytes));
      return;
    }
    const [receiver, ...args] = decodeList(bytes, this.#session);
    const replica = replicaOf(Object(receiver));
    if (replica?.type === type) listeners.emit(replica.object, ...args);
  }

  /** Runs the calls that have waited for listeners. */
  releaseEarly(): void {
    const early = this.#early ?? [];
    this.#early = undefined;
    for (const run of early) guarded(run);
  }

  call(object: object, name: string, args: readonly unknown[]): void {
    const [call, options] = this.#route(object, name, false);
    this.#session.endpoint.send(call.function, args, options);
  }

  /** The result is decoded once the objects in it have come, and what the call wrote. */
  async invoke(object: object, name: string, args: readonly unknown[]): Promise<Value | undefined> {
    const session = this.#session;
    const [call, options] = this.#route(object, name, true);
    const reply = await session.endpoint.request(call.function, args, options);
    if (!call.hasResult) return undefined;
    const batch = batchOf(reply, call);
    await new Promise<void>((resolve) => session.after(batch, resolve));
    if (session.endpoint.closeCause) throw session.endpoint.closeCause;
    return decodeList(reply, session)[1];
  }

  #route(object: object, name: string, request: boolean): [DeclaredCall, CallOptions] {
    const { store } = this.#session;
    const { type, node, id } = store.live(object);
    const call = type.calls.get(name);
    if (!call?.toServer) throw refusal(Code.FunctionNotRegistered, `${type.name} declares no such server call`, name);
    if (!node.mine) throw refusal(Code.Forbidden, "only the node's owner may make it", call.function);
    const way = call.unreliable && !request ? loose : ordered;
    store.watcher?.calling(way);
    return [call, { ...way, object: id }];
  }
}

import type { Api, ResultOf, Untyped } from "../api.js";
import type { Connection } from "../connection.js";
import { CloseCode, ConnectionError } from "../errors.js";
import { guarded, type Listeners } from "../events.js";
import type { ID } from "../values/value.js";
import type { ObjectCalls } from "./calls.js";
import type {
  AnyObject,
  CallArguments,
  ClientCalls,
  CollectionName,
  ElementOf,
  KeyOf,
  NamesIn,
  ObjectOf,
  ServerCalls,
  TypeName,
} from "./declarations.js";
import { elementsOf } from "./elements.js";
import { Membership, type WorldStatus } from "./membership.js";
import type { Ending, WorldNode } from "./node.js";
import { type Replica, replicaOf } from "./replica.js";
import type { Session } from "./session.js";
import { Store } from "./store.js";
import type { TypeListeners } from "./subscriptions.js";
import type { ObjectType } from "./types.js";

export interface WorldOptions {
  /** For how many milliseconds the objects are kept after the connection is lost. The default, 0, is not at all. */
  linger?: number;
  /** About the most bytes that the server's objects may take, and that it may have decoded in a second. The default is 256 MiB. */
  maxMemory?: number;
}

/** Listeners to the elements of a map, or of a list, whose keys are its indices. */
export interface ElementListeners<T, Key, Element> {
  added?(object: T, key: Key, element: Element): void;
  changed?(object: T, key: Key, element: Element, old: Element): void;
  removed?(object: T, key: Key, old: Element): void;
}

/** Adds a listener whose parameters the declarations have vouched for. */
function listen<Args extends unknown[]>(listeners: Listeners<Args>, listener: (...args: never) => void): () => void {
  return listeners.add(listener as unknown as (...args: Args) => void);
}

/**
 * A client's copy of a server's replicated objects. They are plain objects, and a pointer is the object that it points
 * to, or null. Each method that adds a listener returns a function that removes it.
 */
export class World<A extends Api = Untyped> {
  /** @internal */
  readonly store: Store;
  readonly #membership: Membership;

  /** Makes a world that has no server yet. `conn.world()` makes one and joins. */
  constructor({ linger = 0, maxMemory = 256 << 20 }: WorldOptions = {}) {
    if (!(linger >= 0 && maxMemory > 0)) {
      throw new RangeError("linger cannot be negative, and maxMemory must be positive");
    }
    this.store = new Store(maxMemory);
    this.#membership = new Membership(this.store, linger);
  }

  /**
   * Joins the world of a server or a room, and resolves once all that is relevant has come. After a lost connection,
   * call it again with the next: the client takes back its place, and the objects are brought up to date in place.
   */
  join(connection: Connection<A>): Promise<void> {
    return this.#membership.join(connection.endpoint, connection.dialled.storage);
  }

  /** Stops waiting for another connection, if the world is away, and gives up its objects. */
  abandon(): void {
    if (!this.session) this.#membership.leave();
  }

  /** @internal */
  get session(): Session | undefined {
    return this.#membership.link?.joined?.session;
  }

  get status(): WorldStatus {
    return this.#membership.status;
  }

  /** This player's number, as in {@link WorldNode.owner}. It is 0 while there is no server. */
  get clientId(): number {
    return this.store.clientId;
  }

  /** The latest of the server's ticks that has been heard of. */
  get serverTick(): number {
    return this.session?.clock.tick ?? 0;
  }

  /** Estimates for how many milliseconds the server's world has run. It is 0 while there is no connection. */
  get serverTime(): number {
    return this.session?.clock.read(this.session.endpoint.roundTrip) ?? 0;
  }

  /** Returns the objects of a type, oldest first. */
  all<Name extends TypeName<A>>(type: Name): ObjectOf<A, Name>[] {
    this.#type(type);
    return [...this.store.ofType(type)] as ObjectOf<A, Name>[];
  }

  /** Returns the first object of a type that this client owns. */
  mine<Name extends TypeName<A>>(type: Name): ObjectOf<A, Name> | undefined {
    return this.all(type).find((object) => this.nodeOf(object).mine);
  }

  find(id: ID): AnyObject<A> | undefined {
    return this.store.find(id) as AnyObject<A> | undefined;
  }

  idOf(object: object): ID {
    return this.#replica(object).id;
  }

  typeOf(object: object): TypeName<A> {
    return this.#replica(object).type.name as TypeName<A>;
  }

  /** Returns the node of a head or an item, even one that has gone. */
  nodeOf(object: object): WorldNode {
    return this.#replica(object).node;
  }

  /** Returns the first item of a type in the node of a head or an item. */
  itemOf<Name extends TypeName<A>>(object: object, type: Name): ObjectOf<A, Name> | undefined {
    this.#type(type);
    const items = this.#replica(object).node.replicas.slice(1);
    return items.find((item) => item.type.name === type)?.object as ObjectOf<A, Name> | undefined;
  }

  /** Returns the server's time of an object's values, and the latest at which it is known to have had them still. */
  stamps(object: object): { from: number; through: number } {
    const { time, node } = this.#replica(object);
    const current = this.session && !node.ending && !this.session.unconfirmed.has(node);
    return { from: time, through: Math.max(time, current ? (this.session?.clock.through ?? 0) : 0) };
  }

  /** Makes a server call on an object that this client owns. */
  call<T extends object, Name extends NamesIn<ServerCalls<A, T>>>(
    object: T,
    name: Name,
    ...args: CallArguments<ServerCalls<A, T>, Name>
  ): void {
    this.#calls().call(object, name, args);
  }

  /** Makes a server call, and resolves to its result. With a result, the world also has what the call wrote to the object. */
  async invoke<T extends object, Name extends NamesIn<ServerCalls<A, T>>>(
    object: T,
    name: Name,
    ...args: CallArguments<ServerCalls<A, T>, Name>
  ): Promise<ResultOf<ServerCalls<A, T>[Name & keyof ServerCalls<A, T>]>> {
    return (await this.#calls().invoke(object, name, args)) as never;
  }

  /** Listens to a client call or a multicast. */
  onCall<Type extends TypeName<A>, Name extends NamesIn<ClientCalls<A, Type>>>(
    type: Type,
    name: Name,
    listener: (object: ObjectOf<A, Type>, ...args: CallArguments<ClientCalls<A, Type>, Name>) => void,
  ): () => void {
    const listeners = this.#listeners(type, name, (known) => known.calls.get(name)?.toServer === false);
    return listen(listeners.call(name), listener);
  }

  /** The listener runs for each object of the type: now for those that are here, and later for each that comes. */
  onSpawn<Type extends TypeName<A>>(
    type: Type,
    listener: (object: ObjectOf<A, Type>, node: WorldNode) => void,
  ): () => void {
    const remove = listen(this.#listeners(type).spawn, listener);
    for (const { object, node } of this.#announced(type)) {
      if (!node.ending) guarded(() => listener(object as ObjectOf<A, Type>, node));
    }
    return remove;
  }

  /** Children go before their parents. */
  onDespawn<Type extends TypeName<A>>(
    type: Type,
    listener: (object: ObjectOf<A, Type>, ending: Ending) => void,
  ): () => void {
    return listen(this.#listeners(type).despawn, listener);
  }

  /** The listener runs when a field of an object that has spawned becomes different, once the whole update is in place. */
  onChange<Type extends TypeName<A>, Name extends keyof A["types"][Type] & string>(
    type: Type,
    field: Name,
    listener: (object: ObjectOf<A, Type>, old: A["types"][Type][Name]) => void,
  ): () => void {
    return listen(this.#field(type, field).change, listener);
  }

  /** The calls add up to the collection that the server has sent, so `added` runs now for the elements that are here. */
  onElements<Type extends TypeName<A>, Name extends CollectionName<A["types"][Type]>>(
    type: Type,
    field: Name,
    {
      added,
      changed,
      removed,
    }: ElementListeners<ObjectOf<A, Type>, KeyOf<A["types"][Type][Name]>, ElementOf<A["types"][Type][Name]>>,
  ): () => void {
    const listeners = this.#field(type, field);
    const removers = [
      added && listen(listeners.added, added),
      changed && listen(listeners.changed, changed),
      removed && listen(listeners.removed, removed),
    ];
    for (const replica of this.#announced(type)) {
      const cell = replica.cells.find((each) => each.field.name === field);
      for (const [key, element] of elementsOf(cell && replica.sent(cell))) {
        if (!replica.gone) guarded(() => added?.(replica.object as never, key as never, element as never));
      }
    }
    return () => {
      for (const remove of removers) remove?.();
    };
  }

  onOwnerChange<Type extends TypeName<A>>(
    type: Type,
    listener: (object: ObjectOf<A, Type>, old: number) => void,
  ): () => void {
    return listen(this.#listeners(type).owner, listener);
  }

  onParentChange<Type extends TypeName<A>>(
    type: Type,
    listener: (object: ObjectOf<A, Type>, old: WorldNode | null) => void,
  ): () => void {
    return listen(this.#listeners(type).parent, listener);
  }

  /** The cause is that of the connection's end, if the world is away or has left. */
  onStatus(listener: (status: WorldStatus, cause: Error | undefined) => void): () => void {
    return this.#membership.listeners.add(listener);
  }

  #replica(object: object): Replica {
    return replicaOf(object) ?? this.store.live(object);
  }

  #announced(type: string): Replica[] {
    return [...this.store.ofType(type)].map((object) => this.#replica(object)).filter(({ node }) => node.announced);
  }

  #calls(): ObjectCalls {
    const calls = this.#membership.link?.joined?.calls;
    if (calls) return calls;
    throw new ConnectionError(CloseCode.Closed, "the world has no connection to its server", { notRun: true });
  }

  /** Throws for a name that the server lacks. Before its types have come, any name passes. */
  #type(name: string): ObjectType | undefined {
    const { types, clientId } = this.store;
    const type = types.find((each) => each.name === name);
    if (type || clientId === 0) return type;
    throw new TypeError(`the server has no type ${JSON.stringify(name)}`);
  }

  #listeners(name: string, member?: string, has?: (type: ObjectType) => boolean): TypeListeners {
    const type = this.#type(name);
    if (type && has && !has(type)) throw new TypeError(`the server's ${name} has no such ${JSON.stringify(member)}`);
    return this.store.subscriptions.of(name);
  }

  #field(type: string, name: string) {
    return this.#listeners(type, name, (known) => known.fields.some((field) => field.name === name)).field(name);
  }
}

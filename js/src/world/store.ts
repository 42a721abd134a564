import { MalformedError } from "../bytes.js";
import type { CallOptions } from "../calls/endpoint.js";
import type { Fields, ID, Objects } from "../values/value.js";
import { Budget } from "./budget.js";
import { announceElements } from "./elements.js";
import { type Ending, maxDepth, type Node } from "./node.js";
import { Replica, replicaOf } from "./replica.js";
import type { Session } from "./session.js";
import { getOrAdd, Subscriptions } from "./subscriptions.js";
import type { ObjectType } from "./types.js";

/** What motion hears of a world. */
export interface Watcher {
  /** A server has welcomed the client. */
  joined(session: Session): void;
  /** The connection has ended. */
  lost(): void;
  /** The world has given up all its objects. */
  cleared(): void;
  /** An object has been spawned, or has new values. */
  stored(replica: Replica): void;
  /** A batch or an update has been applied. */
  applied(): void;
  /** A node has another owner, or has gone. */
  disowned(node: Node): void;
  /** A server call is about to be made. */
  calling(options: CallOptions): void;
}

/** Holds a world's objects, through one connection after another, and the events that wait until the world is whole. */
export class Store implements Objects {
  readonly budget: Budget;
  readonly subscriptions = new Subscriptions();
  /** The server's, in its order. */
  types: readonly ObjectType[] = [];
  clientId = 0;
  watcher: Watcher | undefined;
  /** The replicas that are ahead of their objects. */
  dirty: Replica[] = [];
  /** Oldest first. */
  readonly nodes = new Set<Node>();
  readonly byId = new Map<ID, Replica>();
  readonly #byType = new Map<string, Set<Fields>>();
  #events: [node: Node, run: () => void][] = [];
  /** The objects that refer to one that has gone. */
  readonly #stale = new Set<Replica>();

  constructor(maxMemory: number) {
    this.budget = new Budget(maxMemory);
  }

  idOf(value: object): ID | null | undefined {
    const replica = replicaOf(value);
    return replica && (this.byId.get(replica.id) === replica ? replica.id : null);
  }

  find(id: ID): Fields | undefined {
    return this.byId.get(id)?.object;
  }

  /** Returns the replica of an object that is in this world now. */
  live(object: object): Replica {
    const replica = replicaOf(object);
    if (replica && this.idOf(object)) return replica;
    throw new TypeError(
      replica ? "the object has left the world" : "that is not one of the world's objects, or is a copy of one",
    );
  }

  ofType(name: string): Set<Fields> {
    return getOrAdd(this.#byType, name, () => new Set());
  }

  /** Adds a head or an item to a node. */
  add(node: Node, type: ObjectType, id: ID): Replica {
    if (id === 0 || this.byId.has(id))
      throw new MalformedError(`it spawns an object with the ID ${id}, which is taken`);
    const replica = new Replica(this, node, type, id);
    node.replicas.push(replica);
    this.nodes.add(node);
    this.byId.set(id, replica);
    this.ofType(type.name).add(replica.object);
    return replica;
  }

  /** Brings the objects up to date. */
  flush(): void {
    const dirty = this.dirty;
    this.dirty = [];
    for (const replica of dirty) {
      if (replica.gone) continue;
      replica.flush();
      this.watcher?.stored(replica);
    }
  }

  /** Keeps an event for {@link announce}. It is dropped if the node goes first. */
  queue(node: Node, run: () => void): void {
    this.#events.push([node, run]);
  }

  announce(): void {
    if (this.#events.length === 0) return;
    const events = this.#events;
    this.#events = [];
    for (const [node, run] of events) {
      if (!node.ending) run();
    }
  }

  /** Tells the page of a new node, and of the elements that it came with. */
  announceSpawn(node: Node): void {
    for (const replica of node.replicas) {
      if (node.ending) return;
      const { object, type } = replica;
      const collections = replica.cells.filter((cell) => cell.field.listeners.hasElementListeners);
      node.announced = true;
      type.listeners.spawn.emit(object, node);
      for (const cell of collections) announceElements(cell.field.listeners, object, null, replica.sent(cell));
    }
  }

  /** Takes nodes out, in order, but each after those of its children that go too. Any other child stays, with no parent. */
  remove(nodes: Iterable<Node>, endingOf: (node: Node) => Ending | undefined): Node[] {
    const removed: Node[] = [];
    const visit = (node: Node, depth: number) => {
      const ending = endingOf(node);
      if (node.ending || !ending || depth > maxDepth) return;
      node.ending = ending;
      for (const child of node.children) visit(child, depth + 1);
      removed.push(node);
    };
    for (const node of nodes) visit(node, 0);
    for (const node of removed) this.#drop(node);
    return removed;
  }

  #drop(node: Node): void {
    for (const child of node.children) child.attach(null);
    this.nodes.delete(node);
    this.budget.hold(-node.data.length);
    for (const replica of node.replicas) {
      this.byId.delete(replica.id);
      this.ofType(replica.type.name).delete(replica.object);
      this.budget.hold(-replica.cost);
      replica.untrack();
      for (const referrer of replica.referrers) this.#stale.add(referrer);
    }
    this.watcher?.disowned(node);
    for (const { object, type } of node.announced ? node.replicas : []) {
      type.listeners.despawn.emit(object, node.ending ?? "removed");
    }
    node.attach(null);
  }

  /** Sets to null the references to what has been removed, which takes one pass over each object however much has. */
  clearReferences(): void {
    for (const replica of this.#stale) {
      if (!replica.gone) replica.forget();
    }
    this.#stale.clear();
    this.flush();
    this.announce();
  }

  /** Takes out all that the server has sent. */
  clear(): void {
    this.remove(this.nodes, () => "lostServer");
    this.#stale.clear();
    this.#events = [];
    this.dirty = [];
    this.clientId = 0;
    this.budget.reset();
    this.watcher?.cleared();
  }
}

import { MalformedError } from "../bytes.js";
import type { ID } from "../values/value.js";
import { cost } from "./budget.js";
import type { MessageReader } from "./handles.js";
import { Node } from "./node.js";
import type { Replica } from "./replica.js";
import { checkDepth, Script } from "./script.js";
import type { Session } from "./session.js";
import type { ObjectType } from "./types.js";

/** Bind and destroy, 2 and 7, are only for a client that has loaded nodes itself. */
const Op = { End: 0, Spawn: 1, Owner: 3, Parent: 4, Values: 5, Leave: 6, Synced: 8, Hide: 9, Announce: 10, Time: 11 };

interface Member {
  readonly handle: number;
  readonly type: ObjectType;
  readonly id: ID;
}

/** Applies one batch. It makes the new nodes and takes in the values first, so that listeners find the world whole. */
export class Batch {
  /** Whether it says that the client has all that was relevant when it joined. */
  synced = false;
  readonly #session: Session;
  readonly #reader: MessageReader;
  readonly #script: Script;

  constructor(session: Session, reader: MessageReader) {
    this.#session = session;
    this.#reader = reader;
    this.#script = new Script(session.store, session.handles);
  }

  /** Reads the ops, which follow the clock. */
  read(): void {
    const reader = this.#reader;
    for (let op = reader.bits(4); op !== Op.End; op = reader.bits(4)) {
      reader.spend(cost.op);
      this.#readOp(op);
      if (reader.dangling) throw new MalformedError("it refers to a handle that is not in use");
    }
    reader.align();
    this.#session.store.flush();
  }

  /** Makes the structural changes, and runs the listeners. */
  play(): void {
    this.#script.play();
    if (!this.synced) return;
    const { store, unconfirmed } = this.#session;
    store.remove(unconfirmed, (node) => (unconfirmed.has(node) ? "removed" : undefined));
    unconfirmed.clear();
    store.clearReferences();
  }

  #readOp(op: number): void {
    const reader = this.#reader;
    const script = this.#script;
    switch (op) {
      case Op.Spawn:
        this.#spawn();
        break;
      case Op.Owner:
        script.add({ kind: "owner", node: this.#replica().node, owner: reader.count(), simulated: reader.bit() });
        break;
      case Op.Parent:
        script.add({ kind: "parent", node: this.#replica().node, parent: this.#parent() });
        break;
      case Op.Values:
        this.#values(this.#replica());
        break;
      case Op.Leave:
      case Op.Hide:
        script.add({ kind: "remove", node: this.#replica().node, ending: op === Op.Leave ? "despawned" : "leftView" });
        break;
      case Op.Synced:
        this.synced = true;
        break;
      case Op.Announce:
        script.add({ kind: "announce", count: reader.count() + 1 });
        break;
      case Op.Time:
        this.#session.clock.hearBatch(reader.natural());
        break;
      default:
        throw new MalformedError(`it has the unknown op ${op}`);
    }
  }

  #replica(): Replica {
    const replica = this.#reader.bound(this.#reader.count());
    if (!replica) throw new MalformedError("it names a handle that is not in use");
    return replica;
  }

  #parent(): Node | null {
    const head = this.#reader.reference();
    if (head === undefined) throw new MalformedError("it names a parent that is not here");
    return head?.node ?? null;
  }

  #member(): Member {
    const reader = this.#reader;
    reader.spend(cost.op);
    const handle = reader.count();
    const type = this.#session.store.types[reader.count()];
    if (!type) throw new MalformedError("it spawns an object of an unknown type");
    return { handle, type, id: reader.varint() };
  }

  #spawn(): void {
    const reader = this.#reader;
    const { store, handles, clock } = this.#session;
    const members: Member[] = [];
    for (let left = reader.count() + 1; left > 0; left--) members.push(this.#member());
    const owner = reader.count();
    const simulated = reader.bit();
    const parent = this.#parent();
    const data = reader.blob();

    const kept = this.#reclaim(members);
    const node = kept ?? new Node(store);
    for (const [i, { handle, type, id }] of members.entries()) {
      const replica = kept?.replicas[i] ?? store.add(node, type, id);
      handles.bind(replica, handle, reader.version);
      replica.time = clock.applying;
      // All that the client may see is sent again. Listeners hear only of what ends up different.
      for (const cell of kept ? replica.cells : []) replica.zero(cell, 0);
      replica.markDirty();
    }
    store.budget.hold(data.length - node.data.length);
    node.data = data;
    this.#script.arrived.push(kept ? null : node);
    if (kept) {
      this.#script.add({ kind: "parent", node, parent });
      this.#script.add({ kind: "owner", node, owner, simulated });
      return;
    }
    node.owner = owner;
    node.simulated = simulated;
    node.attach(parent);
    checkDepth(node, store);
  }

  /** Returns the node with just these members, if the client has kept it. Any other that has one of their IDs goes. */
  #reclaim(members: Member[]): Node | undefined {
    const { store, unconfirmed } = this.#session;
    const same = (replica: Replica, i: number) => replica.id === members[i]?.id && replica.type === members[i].type;
    for (const { id } of members) {
      const node = store.byId.get(id)?.node;
      if (!node || !unconfirmed.delete(node)) continue;
      if (node.replicas.length === members.length && node.replicas.every(same)) return node;
      store.remove([node], (each) => (each === node ? "removed" : undefined));
    }
    return undefined;
  }

  #values(replica: Replica): void {
    const reader = this.#reader;
    const time = this.#session.clock.applying;
    if (reader.bit()) {
      replica.time = Math.max(replica.time, time);
      for (const cell of replica.cells) {
        if (reader.bit()) replica.zero(cell, reader.version);
      }
    }
    replica.takeBody(reader, reader.version, time);
  }
}

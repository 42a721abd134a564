import { MalformedError } from "../bytes.js";
import { cost } from "./budget.js";
import type { Handles } from "./handles.js";
import { type Ending, maxDepth, type Node } from "./node.js";
import type { Store } from "./store.js";

export type Step =
  | { readonly kind: "owner"; readonly node: Node; readonly owner: number; readonly simulated: boolean }
  | { readonly kind: "parent"; readonly node: Node; readonly parent: Node | null }
  | { readonly kind: "remove"; readonly node: Node; readonly ending: Ending }
  | { readonly kind: "announce"; readonly count: number };

/**
 * The structural events of one batch, in the order in which the server heard them.
 *
 * It is played in rounds. A round changes as many owners and parents as it can without changing one twice, and then
 * runs their listeners. So a listener finds what its own event brought, and usually all else that the batch did.
 */
export class Script {
  /** The nodes that the batch spawns. One that the client had kept is null. */
  readonly arrived: (Node | null)[] = [];
  readonly #steps: Step[] = [];
  readonly #endings = new Map<Node, Ending>();
  readonly #store: Store;
  readonly #handles: Handles;
  #announced = 0;

  constructor(store: Store, handles: Handles) {
    this.#store = store;
    this.#handles = handles;
  }

  add(step: Step): void {
    this.#steps.push(step);
    if (step.kind === "remove") this.#endings.set(step.node, step.ending);
  }

  play(): void {
    for (let next = 0; next < this.#steps.length; ) {
      const round = this.#applyRound(next);
      for (const run of round) run();
      next += round.length;
    }
    this.#announce(this.arrived.length);
    this.#store.clearReferences();
  }

  /** Makes the changes of the steps from one on, and returns what is left to do for each. */
  #applyRound(first: number): (() => void)[] {
    const changed = { owner: new Set<Node>(), parent: new Set<Node>() };
    const round: (() => void)[] = [];
    for (let step = this.#steps[first]; step; step = this.#steps[first + round.length]) {
      if (step.kind === "owner" || step.kind === "parent") {
        if (changed[step.kind].has(step.node)) break;
        changed[step.kind].add(step.node);
      }
      if ("node" in step) this.#store.budget.spend(cost.scalar * step.node.replicas.length);
      round.push(this.#apply(step));
    }
    for (const node of changed.parent) checkDepth(node, this.#store);
    return round;
  }

  #apply(step: Step): () => void {
    if (step.kind === "announce") return () => this.#announce(step.count);
    const { node } = step;
    if (step.kind === "remove") return () => this.#remove(node);
    const { owner, parent } = node;
    if (node.ending) return () => {};
    if (step.kind === "parent") {
      node.attach(step.parent?.ending ? null : step.parent);
    } else {
      node.owner = step.owner;
      node.simulated = step.simulated;
    }
    const event = node.parent !== parent ? "parent" : node.owner !== owner ? "owner" : undefined;
    return () => {
      if (event === "owner") this.#store.watcher?.disowned(node);
      for (const { object, type } of node.announced && !node.ending ? node.replicas : []) {
        if (event === "owner") type.listeners.owner.emit(object, owner);
        if (event === "parent") type.listeners.parent.emit(object, parent);
      }
    };
  }

  #announce(count: number): void {
    const nodes = this.arrived.slice(this.#announced, this.#announced + count);
    this.#announced += nodes.length;
    this.#store.announce();
    for (const node of nodes) {
      if (node) this.#store.announceSpawn(node);
    }
  }

  #remove(node: Node): void {
    this.#store.announce();
    for (const removed of this.#store.remove([node], (each) => this.#endings.get(each))) {
      for (const replica of removed.replicas) this.#handles.free(replica);
    }
  }
}

/** Refuses a hierarchy in which a walk up from the node might never end. */
export function checkDepth(node: Node, store: Store): void {
  store.budget.spend(maxDepth);
  if (node.tooDeep) throw new MalformedError("the hierarchy has a cycle, or is too deep");
}

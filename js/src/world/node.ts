import { noBytes } from "../bytes.js";
import type { Fields, ID } from "../values/value.js";
import type { Replica } from "./replica.js";

/**
 * Why a node went. "removed" is for one that was gone when the client came back, which may have been for either of the
 * first two reasons.
 */
export type Ending = "despawned" | "leftView" | "removed" | "lostServer";

/** Objects that share a lifetime, an owner and a place in the hierarchy: a head, and perhaps items. */
export interface WorldNode {
  /** That of the head. */
  readonly id: ID;
  readonly head: object;
  readonly items: readonly object[];
  /** The number of the player who owns it: 0 for nobody, and 1 for the server's own. */
  readonly owner: number;
  /** Whether this client owns it. */
  readonly mine: boolean;
  /** Whether it was spawned so that its owner does not steer it. */
  readonly simulated: boolean;
  readonly parent: WorldNode | null;
  readonly children: ReadonlySet<WorldNode>;
  /** What the head's SaveNode returned. */
  readonly data: Uint8Array;
  /** Why it has gone, once it has. */
  readonly ending: Ending | undefined;
}

/** Well past the depth that a server allows. */
export const maxDepth = 512;

export class Node implements WorldNode {
  owner = 0;
  simulated = false;
  parent: Node | null = null;
  readonly children = new Set<Node>();
  data = noBytes;
  ending: Ending | undefined;
  /** The head, and then the items. */
  readonly replicas: Replica[] = [];
  /** Whether the page has been told of it. */
  announced = false;
  readonly #local: { readonly clientId: number };

  constructor(local: { readonly clientId: number }) {
    this.#local = local;
  }

  get id(): ID {
    return this.replicas[0]?.id ?? 0;
  }

  get head(): Fields {
    return this.replicas[0]?.object ?? {};
  }

  get items(): Fields[] {
    return this.replicas.slice(1).map((replica) => replica.object);
  }

  get mine(): boolean {
    return this.owner !== 0 && this.owner === this.#local.clientId;
  }

  /** Whether it is in a cycle, or below too many others. */
  get tooDeep(): boolean {
    let above = this.parent;
    for (let depth = 0; above && depth < maxDepth; depth++) above = above.parent;
    return above !== null;
  }

  attach(parent: Node | null): void {
    this.parent?.children.delete(this);
    this.parent = parent;
    parent?.children.add(this);
  }
}

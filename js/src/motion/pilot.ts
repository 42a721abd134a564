import type { Endpoint } from "../calls/endpoint.js";
import type { Fields, Value } from "../values/value.js";
import { loose, ordered, trySend } from "../world/channels.js";
import type { Node } from "../world/node.js";
import type { InputType } from "../world/types.js";
import type { Figure } from "./figure.js";
import { inputMemory, Outbox, packInput, unpackInput } from "./inputs.js";
import { type Correction, Predictor, type State } from "./predictor.js";
import type { Screen } from "./screen.js";
import type { WholeCodec } from "./whole.js";

/** After so many milliseconds with no new input, those that are not acknowledged are sent again. */
const resendAfter = 100;

export type Move = (object: Fields, input: Value, replaying: boolean) => void;

export interface PilotOptions {
  readonly endpoint: Endpoint;
  readonly screen: Screen;
  readonly codec: WholeCodec;
  /** In milliseconds. */
  readonly step: number;
  readonly stream: number;
  readonly node: Node;
  readonly type: InputType;
  /** With none, the pilot only sends inputs. */
  readonly move: Move | undefined;
}

/** A client's end of a stream of inputs for one node. It lasts as long as the ownership and the connection. */
export class Pilot {
  readonly options: PilotOptions;
  /** Whether the node has teleported since the last state. */
  teleported = false;
  readonly #outbox: Outbox;
  readonly #predictor: Predictor | undefined;
  readonly #figures: Figure[];
  #serial = 0;
  #resendTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(options: PilotOptions) {
    const { endpoint, screen, codec, step, stream, node, type, move } = options;
    this.options = options;
    this.#outbox = new Outbox(stream, step);
    this.#figures = move ? screen.figuresOf(node) : [];
    for (const figure of this.#figures) figure.steered = true;
    this.#predictor =
      move &&
      new Predictor(node, {
        codec,
        capacity: Math.floor(inputMemory / step),
        move: (input, replaying) => move(node.head, unpackInput(codec, type, input), replaying),
        claim: (replica, field) => trySend(endpoint, "motion.predict", [stream, replica.id, field], ordered),
      });
    trySend(endpoint, "motion.steer", [stream, node.id, type.signature], ordered);
  }

  /** How many predicted inputs the server is not known to have run. */
  get pending(): number {
    return this.#predictor?.pending ?? 0;
  }

  steer(input: unknown, view: number): void {
    const added = this.#outbox.add(view, packInput(this.options.codec, this.options.type, input));
    for (const figure of this.#figures) figure.mark();
    try {
      this.#predictor?.advance(added);
    } finally {
      this.#send(false); // after the fields that it has claimed
    }
    for (const figure of this.#figures) figure.moved();
  }

  #send(full: boolean): void {
    const { endpoint } = this.options;
    clearTimeout(this.#resendTimer);
    const message = this.#outbox.message(full);
    if (!message || endpoint.closeCause) return;
    trySend(endpoint, "motion.inputs", [message], loose);
    this.#resendTimer = setTimeout(() => this.#send(true), resendAfter);
  }

  /** Takes a state, unless a later one has overtaken it, and returns how it differs from what was predicted. */
  confirm(state: State): Correction[] {
    if (state.serial <= this.#serial) return [];
    this.#serial = state.serial;
    this.#outbox.acknowledge(state.received);
    const corrections = this.#predictor?.confirm(state) ?? [];
    this.teleported &&= corrections.length > 0;
    return corrections;
  }

  /** Follows a state that differs. Returns the longest way that a linear field has gone. */
  correct(): number {
    for (const figure of this.#figures) figure.mark();
    this.#predictor?.replay();
    const distance = Math.max(0, ...this.#figures.map((figure) => figure.corrected(performance.now())));
    for (const figure of this.teleported ? this.#figures : []) figure.snap();
    this.teleported = false;
    return distance;
  }

  /** Gives the node back to replication, and eases it onto the timeline. */
  release(): void {
    const { screen, node } = this.options;
    clearTimeout(this.#resendTimer);
    if (node.ending) return;
    for (const figure of this.#figures) figure.mark();
    this.#predictor?.release();
    for (const figure of this.#figures) {
      figure.steered = false;
      figure.handOver(performance.now(), screen.time, screen.clock);
    }
  }
}

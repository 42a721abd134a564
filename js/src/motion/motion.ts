import type { Api, Untyped } from "../api.js";
import { guarded } from "../events.js";
import type { InputOf, NameOf, ObjectOf, TypeName } from "../world/declarations.js";
import { replicaOf } from "../world/replica.js";
import type { World } from "../world/world.js";
import { Driver } from "./driver.js";
import type { Blend } from "./figure.js";
import type { Move } from "./pilot.js";
import type { Correction } from "./predictor.js";

/** After a stall, the steps of so many milliseconds are made up for. The server would give up any more. */
const maxCatchUp = 250;
/** The steps in a second until a server has told its own. */
const defaultRate = 60;

export interface MotionStats {
  /** How many inputs have been steered, and how many of those that were predicted the server is not known to have run. */
  readonly inputs: number;
  readonly waitingInputs: number;
  /** How often the server has disagreed, and the sum and the greatest of how far that moved a linear field. */
  readonly corrections: number;
  readonly correctionDistance: number;
  readonly maxCorrectionDistance: number;
  /** How many milliseconds behind the server others are shown. */
  readonly delay: number;
}

/**
 * Adds prediction, interpolation and lag compensation to a world. The rate, the smooth fields and the inputs are the
 * server's. docs/motion.md explains the three.
 */
export class Motion<A extends Api = Untyped> {
  /** Turned off, inputs are only sent, and the player's own node is shown as others are. */
  prediction = true;
  /** Turned off, others are shown as they last came. */
  interpolation = true;
  /** Turned off, the server's Rewind leaves the world in the present. */
  lagCompensation = true;
  readonly #world: World<A>;
  readonly #driver: Driver;
  readonly #moves = new Map<string, Move>();
  readonly #blends = new Map<string, Blend>();
  #moving: { readonly replaying: boolean } | undefined;

  /** The world may have joined already. It can have one Motion. */
  constructor(world: World<A>) {
    if (world.store.watcher) throw new Error("the world has a Motion already");
    this.#world = world;
    this.#driver = new Driver(world.store, this);
    world.store.watcher = this.#driver;
    if (world.session) this.#driver.joined(world.session);
  }

  /** The server's steps in a second. It is 0 until a server that has motion has been joined. */
  get rate(): number {
    return this.#driver.rate;
  }

  /** Whether `move` is running again for an input, after a correction. It should then play no sound and make no call. */
  get replaying(): boolean {
    return this.#moving?.replaying ?? false;
  }

  get stats(): MotionStats {
    const { counts, pilots, screen } = this.#driver;
    const shown = this.interpolation ? screen?.time : screen?.clock.heard;
    return {
      ...counts,
      waitingInputs: Math.max(0, ...[...pilots.values()].map((pilot) => pilot.pending)),
      delay: shown ? Math.max(this.#world.serverTime - shown, 0) : 0,
    };
  }

  /**
   * Gives a type the page's version of the server's Move. If the two compute the same, the owner is never corrected.
   * Where Go computes in float32, round each step of the arithmetic with `Math.fround`.
   */
  predict<Type extends TypeName<A>>(
    type: Type,
    move: (object: ObjectOf<A, Type>, input: InputOf<A, Type>) => void,
  ): void {
    this.#world.all(type); // which refuses a type that the server lacks
    this.#moves.set(type, (object, input, replaying) => {
      this.#moving = { replaying };
      try {
        move(object as ObjectOf<A, Type>, input as InputOf<A, Type>);
      } finally {
        this.#moving = undefined;
      }
    });
  }

  /** Gives the head of a node that this client owns its input for one step. Call it in each, even with no key down. */
  steer<T extends object>(object: T, input: InputOf<A, NameOf<A, T>>): void {
    if (this.#moving) throw new Error("steer was called inside move");
    const replica = this.#world.store.live(object);
    this.#driver.steer(replica, input, this.#moves.get(replica.type.name));
  }

  /** Calls step at the server's rate, until the function that it returns is called. */
  onStep(step: () => void): () => void {
    let due = performance.now();
    let stopped = false;
    const run = () => {
      const now = performance.now();
      for (due = Math.max(due, now - maxCatchUp); due <= now && !stopped; due += 1000 / (this.rate || defaultRate)) {
        guarded(step);
      }
      if (!stopped) timer = setTimeout(run, Math.ceil(due - performance.now()));
    };
    let timer = setTimeout(run);
    return () => {
      stopped = true;
      clearTimeout(timer);
    };
  }

  /** Returns a shallow copy of an object, with its smooth fields as they should be drawn now. Call it at any frame rate. */
  shown<T extends object>(object: T): T {
    const replica = replicaOf(object) ?? this.#world.store.live(object);
    return (this.#driver.screen?.show(replica, this.interpolation, this.#blends) ?? { ...object }) as T;
  }

  /** Is `world.all` on the timeline of `shown`: an object is left out until its spawn falls due, and stays until its despawn does. */
  visible<Type extends TypeName<A>>(type: Type): ObjectOf<A, Type>[] {
    const { screen } = this.#driver;
    const fields = this.#world.store.types.find(({ name }) => name === type)?.fields;
    const onTimeline = screen && this.interpolation && fields?.some((field) => field.smooth);
    return onTimeline ? (screen.visible(type) as ObjectOf<A, Type>[]) : this.#world.all(type);
  }

  /** Puts off run until what the server has just said about an object is shown, so that a rocket explodes where it is drawn. */
  whenShown(object: object | null, run: () => void): void {
    const wait = this.interpolation ? this.#driver.screen?.wait(replicaOf(Object(object))) : 0;
    if (wait && wait > 0) setTimeout(run, wait);
    else run();
  }

  /** Defines a smooth tag that the server has defined with motion.Blend. With no blend, such a field steps. */
  blend<T>(tag: string, blend: Blend<T>): void {
    this.#blends.set(tag, blend as unknown as Blend);
  }

  /** Says, in `move`, that the object's node has just jumped, so that no earlier correction is still eased in. */
  teleport(object: object): void {
    if (this.replaying) return;
    for (const figure of this.#driver.screen?.figuresOf(this.#world.store.live(object).node) ?? []) figure.snap();
  }

  /** The listener hears of each field that the server's Move has left otherwise than the page's. */
  onCorrection(listener: (correction: Correction) => void): () => void {
    return this.#driver.corrections.add(listener);
  }
}

import type { Fields } from "../values/value.js";
import type { Budget } from "../world/budget.js";
import type { ServerClock } from "../world/clock.js";
import type { Node } from "../world/node.js";
import type { Replica } from "../world/replica.js";
import { type Blend, Figure } from "./figure.js";
import { Timeline } from "./timeline.js";

/** For how many milliseconds the last frame that was drawn counts as what the player sees. */
const frameLife = 250;
/** The longest that anything waits for the timeline, whatever times a server tells. */
const maxWait = 2000;

/** The timeline of one server's world, and what is shown on it. */
export class Screen {
  /** That of the latest connection. */
  clock: ServerClock;
  readonly #step: number;
  readonly #budget: Budget;
  readonly #timeline: Timeline;
  /** Oldest first. */
  readonly #figures = new Map<Replica, Figure>();
  /** The figures of objects that have gone, each with the time on this machine after which it is not kept. */
  readonly #dying = new Map<Figure, number>();
  /** The shown time at which another's object was last drawn. */
  #drawn = Number.NEGATIVE_INFINITY;

  constructor(clock: ServerClock, step: number, budget: Budget) {
    this.clock = clock;
    this.#step = step;
    this.#budget = budget;
    this.#timeline = new Timeline(step);
  }

  /** The server's time that is shown now. */
  get time(): number {
    return this.#timeline.shown(performance.now());
  }

  /** The time at which the player sees others: that of the last frame, if the page draws any. */
  get view(): number {
    const { time } = this;
    return time - this.#drawn > frameLife ? time : this.#drawn;
  }

  /** Takes a state that has arrived. An object that is `old` came before the screen did. */
  store(replica: Replica, old = false): void {
    let figure = this.#figures.get(replica);
    if (!figure && replica.type.fields.some((field) => field.smooth)) {
      figure = new Figure(replica, this.#step, old ? 0 : Math.min(replica.time, this.time + maxWait), this.#budget);
      this.#figures.set(replica, figure);
    }
    if (!figure) return;
    const before = figure.cost;
    figure.sample({ heard: this.clock.heardBefore, through: this.clock.through });
    this.#budget.hold(figure.cost - before);
  }

  /** Follows each batch and update. */
  update(): void {
    const now = performance.now();
    this.#timeline.observe(now, this.clock.heard);
    const { time } = this;
    for (const [figure, deadline] of this.#dying) {
      if (now > deadline || figure.died <= time - figure.track.pace.lag(time)) this.#drop(figure);
    }
  }

  figuresOf(node: Node): Figure[] {
    return node.replicas.flatMap((replica) => this.#figures.get(replica) ?? []);
  }

  /** Keeps a node's figures until its end falls due. */
  leave(node: Node): void {
    for (const figure of this.figuresOf(node)) {
      if (figure.steered || node.ending === "lostServer") {
        this.#drop(figure);
        continue;
      }
      figure.died = Math.min(this.clock.applying, this.time + maxWait);
      this.#dying.set(figure, performance.now() + 2 * maxWait);
      this.#budget.hold(figure.replica.cost);
    }
  }

  #drop(figure: Figure): void {
    this.#budget.hold(-figure.cost - (this.#dying.has(figure) ? figure.replica.cost : 0));
    this.#figures.delete(figure.replica);
    this.#dying.delete(figure);
  }

  /** Returns a copy of the object as it is to be drawn: on the timeline, or else as it last came. */
  show(replica: Replica, onTimeline: boolean, blends: ReadonlyMap<string, Blend>): Fields {
    const figure = this.#figures.get(replica);
    if (!figure) return { ...replica.object };
    const now = performance.now();
    const time = this.#timeline.shown(now);
    if (!figure.steered) this.#drawn = time;
    return figure.show(now, onTimeline ? time : undefined, this.clock, blends);
  }

  /** Returns the objects of a smooth type that are there at the shown time. */
  visible(type: string): Fields[] {
    const { time } = this;
    const figures = [...this.#figures.values()].filter(
      (figure) => figure.replica.type.name === type && figure.exists(time),
    );
    return figures.map((figure) => figure.replica.object);
  }

  /** Returns the milliseconds until what the server has just said of an object is shown. */
  wait(replica: Replica | undefined): number {
    const figure = replica && this.#figures.get(replica);
    if (figure?.steered) return 0;
    const { applying, heard } = this.clock;
    const { time } = this;
    // A call is made between two ticks, and what it tells of is in the second.
    const due = this.clock.inMessage ? applying : Math.max(heard, time) + this.#step;
    return Math.min(due + (figure?.track.pace.lag(due) ?? 0) - time, maxWait);
  }
}

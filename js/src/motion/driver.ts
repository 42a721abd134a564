import { MalformedError } from "../bytes.js";
import type { CallOptions } from "../calls/endpoint.js";
import { CallError, CloseCode, Code, messageOf } from "../errors.js";
import { Listeners, reportException } from "../events.js";
import type { ID, Value } from "../values/value.js";
import { decodeList } from "../world/calls.js";
import { ordered, trySend } from "../world/channels.js";
import type { Node } from "../world/node.js";
import type { Replica } from "../world/replica.js";
import type { Session } from "../world/session.js";
import type { Store, Watcher } from "../world/store.js";
import { type Move, Pilot } from "./pilot.js";
import { type Correction, readState } from "./predictor.js";
import { Screen } from "./screen.js";
import { WholeCodec } from "./whole.js";

/** A view that is later than any time, which the server takes to be the present. */
const present = 2 ** 40;

/** Each can be changed at any time, so that a player can feel what it does. */
export interface Switches {
  prediction: boolean;
  interpolation: boolean;
  lagCompensation: boolean;
}

/** Passes on what the world and the server say to the screen and the pilots. */
export class Driver implements Watcher {
  readonly counts = { inputs: 0, corrections: 0, correctionDistance: 0, maxCorrectionDistance: 0 };
  readonly corrections = new Listeners<[Correction]>();
  readonly pilots = new Map<Node, Pilot>();
  /** The server's steps in a second, or 0 if it has no motion. */
  rate = 0;
  /** It outlasts a connection, as the objects do. */
  screen: Screen | undefined;
  readonly #store: Store;
  readonly #switches: Switches;
  readonly #codec: WholeCodec;
  /** Set while there is a connection to a server that has motion. */
  #session: Session | undefined;
  #streams = 0;

  constructor(store: Store, switches: Switches) {
    this.#store = store;
    this.#switches = switches;
    this.#codec = new WholeCodec(store, store.budget);
  }

  joined(session: Session): void {
    const { endpoint, clock, welcome } = session;
    this.rate = welcome.rate;
    if (this.rate === 0) return;
    this.#session = session;
    this.screen ??= new Screen(clock, 1000 / this.rate, this.#store.budget);
    this.screen.clock = clock;
    this.screen.update();
    for (const replica of this.#store.byId.values()) this.screen.store(replica, true);

    const serve = (name: string, handler: (args: Value[]) => void) =>
      endpoint.handle(name, (args) => {
        try {
          if (!endpoint.closeCause) handler(decodeList(args));
        } catch (error) {
          endpoint.abort(CloseCode.Protocol, `${name}: ${messageOf(error)}`);
        }
      });
    serve("motion.state", ([data]) => this.#onState(data));
    serve("motion.ended", ([stream]) => this.#dismiss(this.#pilotOf(stream)));
    serve("motion.teleport", ([id, time]) => this.#onTeleport(id as ID, Number(time)));
    // These two pair the server's nodes with those that a client's Move has spawned, and a page's spawns none.
    serve("motion.spawned", () => {});
    serve("motion.withdrawn", () => {});
    trySend(endpoint, "motion.hello", [this.rate], ordered);
  }

  /** Inputs that were under way are given up, since nobody can say which of them have run. */
  lost(): void {
    this.#session = undefined;
    for (const pilot of this.pilots.values()) this.#dismiss(pilot);
  }

  cleared(): void {
    this.screen = undefined;
  }

  stored(replica: Replica): void {
    this.screen?.store(replica);
  }

  applied(): void {
    this.screen?.update();
  }

  disowned(node: Node): void {
    this.#dismiss(this.pilots.get(node));
    if (node.ending) this.screen?.leave(node);
  }

  calling(options: CallOptions): void {
    const view = this.#view();
    if (this.#session && view > 0) trySend(this.#session.endpoint, "motion.view", [Math.round(view)], options);
  }

  /** Returns the time to which the server is to rewind what this client does now. */
  #view(): number {
    if (!this.#switches.lagCompensation || !this.screen) return present;
    return this.#switches.interpolation ? this.screen.view : this.screen.clock.heard;
  }

  steer(replica: Replica, input: unknown, supplied: Move | undefined): void {
    const { node, type } = replica;
    if (!type.input || node.head !== replica.object) {
      throw new TypeError(`this ${type.name} is an item, or the server has not called motion.Predict for its type`);
    }
    if (!node.mine || node.simulated)
      throw new CallError(Code.Forbidden, `this client does not steer that ${type.name}`);
    if (!this.#session || !this.screen || this.#session.unconfirmed.has(node)) return; // it is away

    const move = this.#switches.prediction ? supplied : undefined;
    let pilot = this.pilots.get(node);
    if (!pilot || pilot.options.move !== move) {
      this.#dismiss(pilot);
      const { endpoint } = this.#session;
      const common = { endpoint, screen: this.screen, codec: this.#codec, step: 1000 / this.rate };
      pilot = new Pilot({ ...common, stream: ++this.#streams, node, type: type.input, move });
      this.pilots.set(node, pilot);
    }
    pilot.steer(input, this.#view());
    this.counts.inputs++;
  }

  #pilotOf(stream: Value | undefined): Pilot | undefined {
    return [...this.pilots.values()].find((pilot) => pilot.options.stream === stream);
  }

  #dismiss(pilot: Pilot | undefined): void {
    if (pilot && this.pilots.delete(pilot.options.node)) pilot.release();
  }

  #onState(data: Value | undefined): void {
    if (!(data instanceof Uint8Array)) throw new MalformedError("the data is not binary");
    const state = readState(data);
    const pilot = this.#pilotOf(state.stream);
    const corrections = pilot?.confirm(state) ?? [];
    if (!pilot || corrections.length === 0) return;
    const { counts } = this;
    counts.corrections++;
    try {
      const distance = pilot.correct();
      counts.correctionDistance += distance;
      counts.maxCorrectionDistance = Math.max(counts.maxCorrectionDistance, distance);
    } catch (error) {
      if (error instanceof MalformedError) throw error;
      reportException(error); // of the page's move, which the server is not to blame for
    }
    this.#store.announce();
    for (const correction of corrections) this.corrections.emit(correction);
  }

  #onTeleport(id: ID, time: number): void {
    const node = this.#store.byId.get(id)?.node;
    if (!node || !this.screen) return;
    const news = this.screen.figuresOf(node).map((figure) => figure.track.cut(time));
    const pilot = this.pilots.get(node);
    if (pilot && news.includes(true)) pilot.teleported = true;
  }
}

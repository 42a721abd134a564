import type { Api, Untyped } from "./api.js";
import { noBytes } from "./bytes.js";
import type { Caller, Endpoint } from "./calls/endpoint.js";
import { decoding } from "./calls/handlers.js";
import { Session } from "./calls/session.js";
import type { Carrier } from "./carriers/socket.js";
import type { Detours } from "./detours.js";
import { type CallError, CloseCode, ConnectionError, causeOf } from "./errors.js";
import type { Pipe } from "./link/pipe.js";
import type { Trunk } from "./link/trunk.js";
import { enter, type JoinQuery, parseListing, type RoomInfo, type RoomQuery, readList, Verb } from "./rooms.js";
import { type SecretStore, seatToken } from "./secrets.js";
import { Target } from "./target.js";
import { World, type WorldOptions } from "./world/world.js";

/** @internal What a dialled connection shares with its rooms. */
export interface Dialled {
  readonly trunk: Trunk;
  readonly address: string;
  readonly carrier: Carrier;
  /** Names the server in the same way, whichever of its addresses answered. */
  readonly server: string;
  readonly storage: SecretStore;
}

/** @internal The connection that the application made. Joins and lists go to its server. */
export interface Home {
  readonly dialled: Dialled;
  readonly detours: Detours;
}

/** A connection to a server, or to one of its rooms. */
export class Connection<A extends Api = Untyped> extends Target<A> {
  /** Resolves to the cause when the connection ends. It never rejects. */
  readonly closed: Promise<ConnectionError>;
  /** @internal */
  readonly endpoint: Endpoint;
  /** @internal */
  readonly dialled: Dialled;
  readonly #home: Home;
  readonly #session: Session;

  /** @internal */
  constructor(home: Home, dialled: Dialled, pipe: Pipe, remote: string) {
    const session = new Session(pipe, remote, dialled.trunk.link);
    super(session, {});
    this.#home = home;
    this.#session = session;
    this.endpoint = session;
    this.dialled = dialled;
    this.closed = new Promise((resolve) => session.onClose(resolve));
    // The code that awaits the connection runs first, and registers its functions.
    setTimeout(() => pipe.start(session));
  }

  /** The address that answered. */
  get address(): string {
    return this.dialled.address;
  }

  get carrier(): Carrier {
    return this.dialled.carrier;
  }

  /** The smoothed round trip, in milliseconds. */
  get roundTrip(): number {
    return this.#session.roundTrip;
  }

  /** The milliseconds since anything came. A server sends at least once a second, and at 10 s the connection is lost. */
  get silence(): number {
    return this.dialled.trunk.link.silence;
  }

  /** Why the connection ended, or undefined while it is open. */
  get closeCause(): ConnectionError | undefined {
    return this.#session.closeCause;
  }

  /**
   * Lets the server call a function, and returns one that unregisters it. Register before the next `await`, and no
   * call is missed. The parameters' types are the handler's own claim, which nothing checks.
   */
  register<Args extends unknown[]>(name: string, handler: (this: Caller, ...args: Args) => unknown): () => void {
    return this.#session.handle(name, decoding(this.#session.line, handler));
  }

  /** Hears that a one-way call failed at the server. With no listener, that goes to the console. */
  onError(listener: (error: CallError) => void): () => void {
    return this.#session.failures.add(listener);
  }

  /** Hears that the server has begun to shut down. It finishes the requests that are running, and refuses new ones. */
  onDraining(listener: () => void): () => void {
    return this.#session.goingAway.add(listener);
  }

  /** Ends the connection, or leaves the room. It resolves once what was queued has arrived, or after a few seconds. */
  async close(reason = ""): Promise<void> {
    const cause = new ConnectionError(CloseCode.Closed, reason);
    const { pipe } = this.#session.line;
    const { dialled, detours } = this.#home;
    await Promise.all([pipe.close(cause), pipe === dialled.trunk.main && detours.closeAll(cause)]);
  }

  /** Joins the replicated world of the server or the room. It resolves once all that is relevant has come. */
  async world(options?: WorldOptions): Promise<World<A>> {
    const world = new World<A>(options);
    await world.join(this);
    return world;
  }

  /** Joins the room in which a seat is kept for this client, or else the fullest that matches and has a free one. */
  join<Inside extends Api = Untyped>(query: JoinQuery): Promise<Room<Inside>> {
    return this.#enter(query.create ? Verb.joinOrCreate : Verb.join, query);
  }

  /** Creates a room, and joins it. */
  createRoom<Inside extends Api = Untyped>(query: Omit<RoomQuery, "id"> & { kind: string }): Promise<Room<Inside>> {
    return this.#enter(Verb.create, query);
  }

  /** Lists the public rooms that match. */
  async rooms(query: RoomQuery = {}): Promise<RoomInfo[]> {
    const [pipe] = await enter(this.#home.dialled.trunk, Verb.list, query, noBytes);
    return readList(pipe, query.signal);
  }

  /** A room on another server may close while the client is on its way. If any other will do, it then asks once more. */
  async #enter<Inside extends Api>(verb: number, query: RoomQuery, mayAskAgain = !query.id): Promise<Room<Inside>> {
    const { dialled, detours } = this.#home;
    let referral: string;
    try {
      return await this.#enterAt<Inside>(dialled, verb, query);
    } catch (error) {
      if (!isReferral(error)) throw error;
      referral = error.reason;
    }
    try {
      return await this.#enterElsewhere<Inside>(await detours.follow(referral, query.signal), verb, query);
    } catch (error) {
      if (!mayAskAgain || !seatHasGone(error)) throw error;
      return this.#enter(verb, query, false);
    }
  }

  async #enterElsewhere<Inside extends Api>(detour: Dialled, verb: number, query: RoomQuery): Promise<Room<Inside>> {
    const release = () => void this.#home.detours.release(detour);
    try {
      const room = await this.#enterAt<Inside>(detour, verb, query);
      void room.closed.then(release);
      return room;
    } catch (error) {
      release();
      throw isReferral(error) ? new ConnectionError(CloseCode.Protocol, "the client was sent on a second time") : error;
    }
  }

  async #enterAt<Inside extends Api>(dialled: Dialled, verb: number, query: RoomQuery): Promise<Room<Inside>> {
    const { trunk, storage, server } = dialled;
    await this.#home.detours.settled(query.signal);
    const [pipe, reply] = await enter(trunk, verb, query, seatToken(storage, server));
    try {
      return new Room(this.#home, dialled, pipe, parseListing(reply));
    } catch (error) {
      pipe.abort(causeOf(error));
      throw causeOf(error);
    }
  }
}

function seatHasGone(error: unknown): boolean {
  if (!(error instanceof ConnectionError)) return false;
  return error.code === CloseCode.NoSuchRoom || error.code === CloseCode.NotAccepting;
}

function isReferral(error: unknown): error is ConnectionError {
  return error instanceof ConnectionError && error.code === CloseCode.Elsewhere;
}

/**
 * A connection to a room. It travels inside the dialled connection, and ends when that does. One to a room on another
 * server of a fleet has a connection of its own, and outlasts a dialled one that is lost.
 */
export class Room<A extends Api = Untyped> extends Connection<A> {
  /** The room as it was at the join. */
  readonly info: RoomInfo;

  /** @internal */
  constructor(home: Home, dialled: Dialled, pipe: Pipe, info: RoomInfo) {
    super(home, dialled, pipe, `${dialled.server} room ${info.id}`);
    this.info = info;
  }
}

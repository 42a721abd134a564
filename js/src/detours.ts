import { abortable } from "./condition.js";
import type { Dialled } from "./connection.js";
import { CloseCode, ConnectionError } from "./errors.js";
import { parseReferral } from "./referral.js";

/** Connects to another server, with a ticket in place of the client's credentials. */
export type DialWithTicket = (address: string, ticket: string, signal: AbortSignal | undefined) => Promise<Dialled>;

/** The connections to other servers that one dialled connection has been sent to. Each carries one room. */
export class Detours {
  readonly #from: string;
  readonly #dial: DialWithTicket;
  readonly #open = new Set<Dialled>();
  #closeCause: ConnectionError | undefined;

  /** `from` is the address of the dialled connection, as a whole URL. */
  constructor(from: string, dial: DialWithTicket) {
    this.#from = from;
    this.#dial = dial;
  }

  /** Connects to where the reason of a host's refusal says. */
  async follow(reason: string, signal: AbortSignal | undefined): Promise<Dialled> {
    const { address, ticket } = parseReferral(reason, this.#from);
    const detour = await this.#dial(address, ticket, signal);
    const { main } = detour.trunk;
    this.#open.add(detour);
    main.start({
      receive() {
        throw new ConnectionError(CloseCode.Protocol, "a message outside the room");
      },
      ended: () => this.#open.delete(detour),
    });
    if (!this.#closeCause) return detour;
    main.abort(this.#closeCause);
    throw this.#closeCause;
  }

  /** Closes a detour whose room has been left, once that room has heard the goodbye. */
  async release({ trunk }: Dialled): Promise<void> {
    await trunk.sharesClosed();
    await trunk.main.close(new ConnectionError(CloseCode.Closed));
  }

  /** Waits until the rooms that are being left have heard so. A join that came first could find its seat still taken. */
  async settled(signal: AbortSignal | undefined): Promise<void> {
    await abortable(Promise.all([...this.#open].map(({ trunk }) => trunk.sharesClosed())), signal);
  }

  async closeAll(cause: ConnectionError): Promise<void> {
    this.#closeCause = cause;
    await Promise.all([...this.#open].map(({ trunk }) => trunk.main.close(cause)));
  }
}

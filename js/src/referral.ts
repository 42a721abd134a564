// "Rooms on other servers" in docs/wire-rooms.md: where a host may send a client.
import { CloseCode, ConnectionError } from "./errors.js";

export interface Referral {
  readonly address: string;
  readonly ticket: string;
}

/** How far inside the client's own network an address lies. */
const Reach = { public: 0, private: 1, thisMachine: 2, nowhere: 3 };

const origin = /^(?:(webrtc|wss?):\/\/)?([\w.-]+|\[[\w:.]+\])(:\d{1,5})?/;

/** Reads the reason of a refusal. It throws unless a host that was reached at `from` may send the client there. */
export function parseReferral(reason: string, from: string): Referral {
  const [address = "", ticket = ""] = reason.split(" ");
  const objection = ticket.startsWith("farcall-ticket.") ? objectionTo(address, from) : "it gave no ticket";
  if (objection)
    throw new ConnectionError(CloseCode.Protocol, `the host sent the client to ${address}, but ${objection}`);
  return { address, ticket };
}

function objectionTo(address: string, from: string): string | undefined {
  const home = parseAddress(from);
  const to = parseAddress(address);
  if (!home || !to?.wellFormed) return "that is neither an IP address and port with a hash, nor a plain URL";
  if (to.scheme !== home.scheme && (home.scheme !== "ws" || to.scheme !== "wss")) return "that has another scheme";
  if (to.reach === Reach.nowhere || to.reach > home.reach) return "that lies further inside the client's network";
  // A name may resolve to anything. Only TLS shows that the server there is the one that was named.
  if (to.scheme === "ws" && !to.isIP && to.host !== home.host) return "that has another name, and no TLS";
  return undefined;
}

function parseAddress(text: string) {
  const [start, scheme = "", given = "", port] = origin.exec(text) ?? [];
  const host = canonical(given);
  if (!start || !host) return undefined;
  const rest = text.slice(start.length);
  // A URL also takes an IPv4 address in other forms, such as one number.
  const isIP = host.startsWith("[") || (host === given && /^[\d.]+$/.test(host));
  const isName = /^([\w-]+\.)*[a-z][a-z\d-]*$/i.test(given);
  const wellFormed = scheme.startsWith("ws")
    ? (isIP || isName) && /^(\/[\w./~%-]*)?$/.test(rest)
    : isIP && port !== undefined && /^#[\da-f]{64}$/i.test(rest);
  return { scheme, host, isIP, wellFormed, reach: reachOf(host) };
}

/** Returns the host as the browser would dial it, or nothing if it would not. */
function canonical(host: string): string | undefined {
  try {
    return new URL(`http://${host}`).hostname;
  } catch {
    return undefined;
  }
}

function reachOf(host: string): number {
  if (/(^|\.)localhost$|^\[::1?\]$/.test(host)) return Reach.thisMachine;
  if (/^\[(fe[89ab].|ff..):/.test(host)) return Reach.nowhere;
  if (/^\[f[cd]..:/.test(host)) return Reach.private;
  const [a, b = 0, c, d] = bytesOfIPv4(host);
  if (a === undefined) return Reach.public;
  const all = (byte: number) => [a, b, c, d].every((other) => other === byte);
  if (a === 127 || all(0)) return Reach.thisMachine;
  if ((a === 169 && b === 254) || a >> 4 === 14 || all(255)) return Reach.nowhere;
  const isPrivate = a === 10 || (a === 172 && b >> 4 === 1) || (a === 192 && b === 168) || (a === 100 && b >> 6 === 1);
  return isPrivate ? Reach.private : Reach.public;
}

/** Takes an IPv4 address inside an IPv6 one too. For any other host it returns no bytes. */
function bytesOfIPv4(host: string): number[] {
  if (/^[\d.]+$/.test(host)) return host.split(".").map(Number);
  const halves = /^\[::ffff:(\w+):(\w+)\]$/.exec(host)?.slice(1) ?? [];
  return halves.map((half) => Number.parseInt(half, 16)).flatMap((half) => [half >> 8, half & 0xff]);
}

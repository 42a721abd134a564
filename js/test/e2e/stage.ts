// What a scenario is given. js/e2e has the other half: the server, and the network to it.
import { type Carrier, type Connection, type ConnectOptions, connect, type Integer, type Ref } from "farcall";

/** The functions of the server in js/e2e/game_test.go. */
export interface Game {
  functions: {
    Add(a: number, b: number): number;
    Echo(value: unknown): unknown;
    Exact(values: Exact): Exact;
    Buy(item: string): void;
    Tag(): void;
    Record(channel: number, n: number, padding: Uint8Array): void;
    Recorded(channel: number): number[];
    Wait(): void;
    Waited(): void;
    Ask(n: number): number;
    Flood(count: number): void;
    Door(): Ref;
    "Door.Knock"(visitor: Ref): Integer;
    Count(to: number): AsyncIterable<number>;
    Sum(numbers: AsyncIterable<number>): number;
    Mirror(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array>;
    Relay(to: number): number;
    Guests(): number;
    Kick(reason: string): void;
    Who(): { ID: number; Addr: string };
  };
  types: object;
}

export interface Exact {
  Big: Integer;
  Small: Integer;
  ByID: Map<Integer, string>;
  ByPoint: Map<number[], boolean>;
  Names: Record<string, number>;
  When: Date;
}

export interface Setting {
  /** The carrier that is being tested. */
  readonly carrier: Carrier;
  readonly addresses: Readonly<Record<Carrier, string>>;
  /** The URL at which the test takes orders. */
  readonly control: string;
}

export class Stage {
  readonly setting: Setting;
  readonly address: string;
  readonly options: ConnectOptions;

  constructor(setting: Setting, options: ConnectOptions) {
    this.setting = setting;
    this.address = setting.addresses[setting.carrier];
    // A loaded machine on a lossy link can need more than the default.
    this.options = { timeout: 30_000, version: "v1", ...options };
  }

  connect(options: ConnectOptions = {}): Promise<Connection<Game>> {
    return connect<Game>(this.address, { ...this.options, ...options });
  }

  /** Has the test do something to the network or the server. */
  async order(
    action: "loss" | "outage" | "rebind" | "break" | "mend" | "block-udp" | "ban" | "shutdown",
  ): Promise<void> {
    const response = await fetch(`${this.setting.control}/${action}`, { method: "POST" });
    check(response.ok, `${action}: ${await response.text()}`);
  }
}

export function check(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Error(message);
}

function show(value: unknown): string {
  return JSON.stringify(value, (_, part: unknown) => {
    if (typeof part === "bigint") return `${part}n`;
    if (part instanceof Map) return { map: [...part].map(show).sort() };
    const isRecord = part instanceof Object && Object.getPrototypeOf(part) === Object.prototype;
    return isRecord ? Object.entries(part).sort() : part;
  });
}

export function equal(actual: unknown, expected: unknown): void {
  check(show(actual) === show(expected), `got ${show(actual)?.slice(0, 500)}, want ${show(expected)?.slice(0, 500)}`);
}

/** Checks that a promise rejects with an error that has these properties. */
export async function rejects(promise: Promise<unknown>, properties: Record<string, unknown>): Promise<void> {
  const error: object = await promise.then(
    () => new Error("it did not fail"),
    (reason) => reason,
  );
  const actual = Object.fromEntries(Object.keys(properties).map((key) => [key, Reflect.get(error, key)]));
  check(show(actual) === show(properties), `got ${error} with ${show(actual)}, want ${show(properties)}`);
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, i) => i);
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Waits for something to become true. The test's own deadline ends a wait that is in vain. */
export async function until(isTrue: () => unknown): Promise<void> {
  while (!(await isTrue())) await sleep(20);
}

export async function collect<T>(stream: AsyncIterable<T>): Promise<T[]> {
  const items: T[] = [];
  for await (const item of stream) items.push(item);
  return items;
}

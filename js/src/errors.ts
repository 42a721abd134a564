import type { Value } from "./values/value.js";

/** Why a call failed. docs/calls.md explains each. An application's own codes start at `FirstApplication`. */
export const Code = {
  NetworkIDManagerUnavailable: 0,
  ObjectDoesNotExist: 1,
  FunctionIndexOutOfRange: 2,
  FunctionNotRegistered: 3,
  FunctionNoLongerRegistered: 4,
  MethodCalledAsFunction: 5,
  FunctionCalledAsMethod: 6,
  BadArguments: 7,
  Forbidden: 8,
  HandlerFailed: 9,
  HandlerPanicked: 10,
  Busy: 11,
  DeadlineExceeded: 12,
  BadResult: 13,
  FirstApplication: 256,
} as const;

/** Why a connection ended or was refused. Those from 256 up are found by this end, and never sent. */
export const CloseCode = {
  /** The other end closed it. */
  ClosedByRemote: 0,
  NotAccepting: 1,
  Full: 2,
  Banned: 3,
  BadCredentials: 4,
  WrongVersion: 5,
  TooSlow: 6,
  Protocol: 7,
  OverLimit: 8,
  NoSuchRoom: 10,
  RefusedByRoom: 11,
  RoomFailed: 12,
  /** The reason is the ID of a room in which a seat is reserved. */
  Moved: 13,
  Replaced: 14,
  /** The room is on another server. A join goes there by itself. */
  Elsewhere: 15,
  /** This end closed it. */
  Closed: 256,
  NoAnswer: 257,
  Timeout: 258,
  /** The carrier broke without a goodbye. */
  Reset: 259,
  /** This browser or version of Node cannot dial the address. */
  Unsupported: 260,
} as const;

function nameOf(codes: Readonly<Record<string, number>>, code: number): string {
  return Object.keys(codes).find((name) => codes[name] === code) ?? `code ${code}`;
}

/** Quotes the other end's text if a terminal or a log would interpret some of it. */
function printable(text: string): string {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}

/** A value that comes with an error, for programs to read. */
export interface Detail {
  /** The name of its Go type, without the package. */
  readonly type: string;
  readonly value: Value;
}

/** A call that the other end refused, or that failed there. A handler throws one to choose the caller's code. */
export class CallError extends Error {
  override readonly name = "CallError";
  /** One of {@link Code}, or the application's own. */
  readonly code: number;
  /** The explanation for people, as it was sent. */
  readonly text: string;
  /** The name that was called. */
  readonly function: string;
  readonly details: readonly Detail[];
  /** True only if the handler certainly never started, so that it is safe to try again. */
  readonly notRun: boolean;

  constructor(code: number, text = "", options: Partial<Pick<CallError, "function" | "details" | "notRun">> = {}) {
    const what = code >= Code.FirstApplication ? `application error ${code}` : nameOf(Code, code);
    super(printable([options.function && `call ${options.function}`, what, text].filter(Boolean).join(": ")));
    this.code = code;
    this.text = text;
    this.function = options.function ?? "";
    this.details = options.details ?? [];
    this.notRun = options.notRun ?? false;
  }
}

/** A connection that ended, or could not be made. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
  /** One of {@link CloseCode}. */
  readonly code: number;
  /** The explanation for people, as it was sent. */
  readonly reason: string;
  /** Of a call that fails with it: true only if the handler certainly never started. */
  readonly notRun: boolean;

  constructor(code: number, reason = "", options: { cause?: unknown; notRun?: boolean } = {}) {
    super(printable([nameOf(CloseCode, code), reason].filter(Boolean).join(": ")), options);
    this.code = code;
    this.reason = reason;
    this.notRun = options.notRun ?? false;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Returns the cause with which a connection ends, when reading the other end's bytes has thrown this. */
export function causeOf(error: unknown): ConnectionError {
  if (error instanceof ConnectionError) return error;
  return new ConnectionError(CloseCode.Protocol, messageOf(error), { cause: error });
}

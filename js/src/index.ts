export type { Api, Untyped } from "./api.js";
export type { Integer } from "./bytes.js";
export type { Caller, CallOptions, Reliability } from "./calls/endpoint.js";
export { CallError, CloseCode, Code, ConnectionError } from "./errors.js";
export { type Fields, type ID, Ref, type Value } from "./values/value.js";

// Written by "farcall types". Do not edit.

import type { Integer } from "farcall";

export interface Server {
  functions: {
    Add(arg1: Integer, arg2: Integer): Integer;
    Greet(arg1: string, arg2?: boolean): { [key: string]: Date } | null;
    Prune(arg1: Tree, ...rest: Pair[]): Map<number, Uint8Array | string> | Record<string, never> | null;
    Sums(arg1: number, arg2: AsyncIterable<Spot>): AsyncIterable<number>;
    "a\u001b[2J\u000aforged\u009b\u202e\u0022(): void }; evil(); //"(): void;
    "new"(arg1: {
      "*/ x: 1; }; evil()": number;
    }): void;
  };
  types: {};
  serverCalls: {};
  clientCalls: {};
  inputs: {};
}

export interface Tree {
  "label": string;
  "note"?: string;
  Kids: (Tree | null)[] | null;
}

export type Pair = [number, string];

export interface Spot {
  X: number;
  Y: number;
}

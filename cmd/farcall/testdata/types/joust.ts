// Written by "farcall types". Do not edit.

import type { Integer } from "farcall";

export interface Joust {
  functions: {
    Champion(): Knight | null;
  };
  types: {
    Knight: Knight;
  };
  serverCalls: {
    Knight: {
      Buy(arg1: string, arg2: number): Knight | null;
    };
  };
  clientCalls: {
    Knight: {
      Cry(arg1: string): void;
    };
  };
  inputs: {
    Knight: Joystick;
  };
}

export interface Spot {
  X: number;
  Y: number;
}

export interface Knight {
  Name: string;
  Gold: Integer;
  Pos: Spot;
  Turn: [number, number, number, number];
  Foe: Knight | null;
  Bag: Map<Spot, string[] | null>;
  Face: Uint8Array;
  Since: Date | null;
}

export interface Joystick {
  Aim: number;
  Look: {
    Up: boolean;
  };
}

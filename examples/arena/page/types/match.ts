// Written by "farcall types". Do not edit.

import type { Integer } from "farcall";

export interface MatchRoom {
  functions: {
    Enter(arg1: string): void;
    Walls(): string[] | null;
  };
  types: {
    Player: Player;
    Gun: Gun;
    Shield: Shield;
    Crate: Crate;
    Medkit: Medkit;
    Scoreboard: Scoreboard;
  };
  serverCalls: {};
  clientCalls: {
    Player: {
      Explode(): void;
      Tell(arg1: string): void;
    };
  };
  inputs: {
    Player: Input;
  };
}

export interface Vec {
  X: number;
  Y: number;
}

export interface Player {
  Name: string;
  Pos: Vec;
  Beam: Vec;
  HP: number;
}

export interface Input {
  Run: Vec;
  Fire: Vec;
}

export interface Gun {
  Ammo: number;
  Cooldown: number;
  Reload: number;
}

export interface Shield {
  Up: boolean;
}

export interface Crate {
  Pos: Vec;
  HP: number;
}

export interface Medkit {
  Pos: Vec;
  Taken: boolean;
}

export interface Score {
  Name: string;
  Kills: number;
  Deaths: number;
}

export interface Scoreboard {
  Rows: Map<Integer, Score>;
  News: string;
  Winner: string;
}

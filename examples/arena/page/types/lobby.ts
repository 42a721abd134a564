// Written by "farcall types". Do not edit.

export interface LobbyRoom {
  functions: {
    Say(arg1: string, arg2: string): void;
  };
  types: {
    Lobby: Lobby;
  };
  serverCalls: {};
  clientCalls: {};
  inputs: {};
}

export interface Listing {
  ID: string;
  Map: string;
  Players: number;
}

export interface Remark {
  Name: string;
  Text: string;
}

export interface Lobby {
  Online: number;
  Matches: Listing[];
  News: string;
  Chat: Remark[];
}

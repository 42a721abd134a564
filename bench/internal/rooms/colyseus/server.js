// Runs Colyseus's server with the plan in the first argument, and its clients in a
// child process. Prints what the server spent.

import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Room, Server } from "@colyseus/core";
import { schema, t } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";

const plan = JSON.parse(process.argv[2]);

const position = () => t.quantized({ min: 0, max: plan.Field, bits: 16 });
const Pawn = schema({ X: position(), Y: position() }, "Pawn");
const State = schema({ pawns: t.map(Pawn) }, "State");

let rooms = 0;
let patches = 0;
let inputs = 0;

class Match extends Room {
  maxClients = plan.Players;
  headings = new Map();

  onCreate() {
    rooms++;
    this.state = new State();
    this.patchRate = null; // one timer steps and patches, as a tick does
    this.onMessage("steer", (client, heading) => {
      this.headings.set(client.sessionId, heading);
      inputs++;
    });
    this.setSimulationInterval(() => this.step(), 1000 / plan.Rate);
  }

  onJoin(client) {
    this.state.pawns.set(client.sessionId, new Pawn({ X: plan.Field / 2, Y: plan.Field / 2 }));
    this.headings.set(client.sessionId, 0);
  }

  step() {
    this.state.pawns.forEach((pawn, id) => {
      const heading = this.headings.get(id);
      pawn.X = (pawn.X + plan.Speed * Math.cos(heading) + plan.Field) % plan.Field;
      pawn.Y = (pawn.Y + plan.Speed * Math.sin(heading) + plan.Field) % plan.Field;
    });
    if (this.broadcastPatch()) patches += this.clients.length;
  }
}

function liveMemory() {
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

const transport = new WebSocketTransport();
const server = new Server({ transport, greet: false, gracefullyShutdown: false });
server.define("match", Match);
await server.listen(0, "127.0.0.1");
const idleMemory = liveMemory();

const address = `http://127.0.0.1:${transport.server.address().port}`;
const clients = fork(new URL("clients.js", import.meta.url), [process.argv[2], address], { stdio: ["ignore", "ignore", "inherit", "ipc"] });
clients.on("exit", () => process.exit(1));
await once(clients, "message");

await sleep(plan.Millis);
const before = { cpu: process.cpuUsage(), time: performance.now(), patches, inputs };
const maxSpans = 10; // see rooms.go
for (let span = 0; span < maxSpans; span++) {
  await sleep(plan.Millis);
  if (patches > before.patches && inputs > before.inputs) break;
}
const { user, system } = process.cpuUsage(before.cpu);
const result = {
  Rooms: rooms,
  Micros: user + system,
  Seconds: (performance.now() - before.time) / 1000,
  Updates: patches - before.patches,
  Inputs: inputs - before.inputs,
  Memory: liveMemory() - idleMemory,
};

clients.send("check");
const [failure] = await once(clients, "message");
if (failure) throw new Error(failure);
process.stdout.write(JSON.stringify(result), () => process.exit(0));

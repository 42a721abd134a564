// Scenarios of replication and motion, in the room of js/e2e/world_test.go.
import { CloseCode, Code, type Correction, type Integer, Motion, stayConnected, World } from "farcall";
import { check, equal, rejects, type Stage, sleep, until } from "./stage.js";

interface Keys {
  DX: number;
  Aim: number;
  Look: { Tilt: number };
}

interface Pawn {
  Pos: { X: number; Y: number };
  Speed: number;
  Yaw: number;
  Turn: [number, number, number, number];
  Fuel: number;
  Steps: number;
  Trail: number[];
  Counts: Map<number, number>;
  Held: Chest | null;
}

interface Chest {
  Big: Integer;
  Small: Integer;
  ByID: Map<Integer, string>;
  ByPoint: Map<[number, number], boolean>;
  ByChest: Map<Chest | null, number>;
  Names: Map<string, number>;
  When: Date;
  Nested: Map<Integer, Chest | null>[];
  Secret: string;
}

interface Field {
  functions: object;
  types: { Pawn: Pawn; Ball: { X: number }; Chest: Chest };
  serverCalls: { Pawn: { Shove(): number; Aim(): [number, number]; Take(): Chest | null; Drop(): void } };
  clientCalls: { Pawn: { Greet(text: string, chest: Chest | null): void } };
  inputs: { Pawn: Keys };
}

async function enter(stage: Stage) {
  const conn = await stage.connect();
  const room = await conn.join<Field>({ kind: "field", create: true });
  const world = await room.world();
  const [pawn, ball] = [world.mine("Pawn"), world.all("Ball")[0]];
  check(pawn && ball, "the world was not whole when it resolved");
  return { conn, room, world, pawn, ball };
}

export async function replication(stage: Stage): Promise<void> {
  const { conn, room, world, pawn } = await enter(stage);
  const heard: string[] = [];
  const [chest] = world.all("Chest");
  world.onCall("Pawn", "Greet", (to, text, gift) => heard.push(`${text} ${to === pawn} ${gift === chest}`));
  await until(() => heard.length > 0); // it was made before the client had the world
  equal(heard.splice(0), ["welcome true true"]);

  check(chest, "the load-time node did not come");
  equal([chest.Big, chest.Small, chest.When, chest.Secret], [2n ** 64n - 1n, -(2n ** 63n), new Date(1000), ""]);
  equal([chest.ByID.get(2n ** 53n), chest.ByID.get(2n ** 53n + 1n), chest.ByID.get(5)], ["a", "b", "c"]);
  equal([[...chest.ByPoint], [...chest.Names], chest.ByChest.get(chest)], [[[[1, -2], true]], [["__proto__", 1]], 3]);
  check(chest.Nested[0]?.get(2n ** 63n - 1n) === chest, "a pointer inside MessagePack was not resolved");

  world.onSpawn("Chest", (spawned, node) => heard.push(`spawn ${spawned.Big} ${node.mine}`));
  world.onChange("Pawn", "Held", (_, old) => heard.push(`held ${old?.Big} to ${pawn.Held?.Big}`));
  world.onDespawn("Chest", (gone, ending) => heard.push(`${ending} ${gone.Big}`));
  const taken = await world.invoke(pawn, "Take");
  check(taken && pawn.Held === taken, "the result came before what the call wrote");
  check(world.nodeOf(taken).parent === world.nodeOf(pawn), "the chest is not below the pawn");
  equal(heard.splice(0), [`spawn ${chest.Big} false`, "held undefined to 7", "spawn 7 true"]);
  world.call(pawn, "Drop");
  await until(() => heard.length === 2);
  equal([heard.splice(0).sort(), pawn.Held], [["despawned 7", "held 7 to undefined"], null]);

  const other = await enter(stage);
  const theirs = other.world.find(world.idOf(pawn)) as Pawn;
  await rejects(other.world.invoke(theirs, "Take"), { code: Code.Forbidden });
  await other.conn.close();

  await room.close();
  equal([world.status, heard, world.all("Pawn")], ["left", [`lostServer ${chest.Big}`], []]);
  await conn.close();
}

/** The twin of the pawn's move in Go. */
function move(p: Pawn, { DX, Aim, Look }: Keys): void {
  const f = Math.fround;
  p.Speed = f(f(p.Speed * f(0.9)) + f(DX / 7));
  p.Pos.X += p.Speed;
  p.Pos.Y -= Look.Tilt / 2;
  p.Yaw += Aim;
  p.Turn = [p.Turn[1] + Aim, p.Turn[2], Look.Tilt, -p.Turn[0]];
  p.Fuel -= Aim / 2;
  p.Steps++;
  p.Trail = [...p.Trail.slice(-3), DX];
  p.Counts.set(DX, (p.Counts.get(DX) ?? 0) + 1);
}

/**
 * Steers with erratic keys, the same in each run. It never runs so far ahead
 * that the server would give up an input, however busy the machine.
 */
function steer(motion: Motion<Field>, pawn: Pawn, steps: number): Promise<void> {
  let left = steps;
  let drawn = 0;
  const random = () => Math.sin((++drawn) ** 2);
  return new Promise((resolve) => {
    const stop = motion.onStep(() => {
      if (motion.stats.waitingInputs > 10) return;
      motion.steer(pawn, { DX: Math.round(3 * random()), Aim: 4 * random(), Look: { Tilt: 1.2 * random() } });
      if (--left > 0) return;
      stop();
      resolve(until(() => motion.stats.waitingInputs === 0));
    });
  });
}

async function predict(stage: Stage, steps: number): Promise<void> {
  const { conn, world, pawn } = await enter(stage);
  const motion = new Motion(world);
  const corrections: Correction[] = [];
  motion.onCorrection((correction) => corrections.push(correction));
  motion.predict("Pawn", move);

  motion.steer(pawn, { DX: 1, Aim: 0, Look: { Tilt: 0 } });
  equal([pawn.Steps, pawn.Pos.X], [1, Math.fround(0.14)]);
  await steer(motion, pawn, steps);
  equal(corrections, []);

  equal(await world.invoke(pawn, "Shove"), 1 + steps);
  await steer(motion, pawn, 5);
  equal([corrections.map(({ field }) => field), motion.stats.corrections], [["Pos"], 1]);
  check(Math.abs(motion.stats.maxCorrectionDistance - 100) < 0.1, `it went ${motion.stats.maxCorrectionDistance}`);

  motion.prediction = false;
  motion.steer(pawn, { DX: 1, Aim: 0, Look: { Tilt: 0 } });
  check(pawn.Steps <= steps + 6, "the input was predicted");
  await until(() => pawn.Steps === steps + 7);
  await conn.close();
}

export function prediction(stage: Stage): Promise<void> {
  return predict(stage, 60);
}

export async function lossyPrediction(stage: Stage): Promise<void> {
  await stage.order("loss");
  await predict(stage, 600);
}

export async function rewind(stage: Stage): Promise<void> {
  const { conn, world, pawn, ball } = await enter(stage);
  const motion = new Motion(world);
  await sleep(300);
  /** While a busy machine stalls the server, the screen differs from its record. So this waits for five hits in a row. */
  const shootUntil = async (
    what: string,
    isHit: (drawn: number, latest: number, rewound: number, present: number) => boolean,
  ) => {
    for (let shots = 0, hits = 0; hits < 5; shots++) {
      const [drawn, latest] = [motion.shown(ball).X, ball.X];
      const [rewound, present] = await world.invoke(pawn, "Aim");
      hits = isHit(drawn, latest, rewound, present) ? hits + 1 : 0;
      check(shots < 300, `${what}: ${drawn} was drawn, and the server went from ${present} to ${rewound}`);
    }
  };

  await shootUntil("by default", (drawn, latest, rewound) => drawn < latest - 2 && Math.abs(rewound - drawn) < 1);
  motion.interpolation = false;
  await shootUntil(
    "with no interpolation",
    (drawn, latest, rewound) => drawn === latest && Math.abs(rewound - drawn) < 1,
  );
  motion.interpolation = true;
  motion.lagCompensation = false;
  await shootUntil("with no lag compensation", (_, __, rewound, present) => rewound >= present);
  await conn.close();
}

export async function comingBack(stage: Stage): Promise<void> {
  const world = new World<Field>({ linger: 60_000 });
  const motion = new Motion(world);
  motion.predict("Pawn", move);
  const heard: string[] = [];
  world.onStatus((status) => heard.push(status));
  world.onSpawn("Pawn", () => heard.push("spawn"));
  let first: Pawn | undefined;
  await stayConnected(
    stage.address,
    async (conn) => {
      await world.join(await conn.join<Field>({ kind: "field", create: true }));
      const pawn = world.mine("Pawn");
      check(pawn && pawn === (first ?? pawn), "the pawn is not the same object");
      await steer(motion, pawn, 10);
      equal(await world.invoke(pawn, "Shove"), first ? 20 : 10);
      if (first) return conn.close();
      first = pawn;
      await stage.order("break");
      equal((await conn.closed).code, conn.carrier === "webrtc" ? CloseCode.Timeout : CloseCode.Reset);
      await stage.order("mend");
    },
    stage.options,
  );
  equal(heard, ["joining", "spawn", "synced", "away", "synced", "left"]);
}

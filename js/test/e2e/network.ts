// Scenarios on a bad network.
import { CloseCode, type Connection, connect, stayConnected } from "farcall";
import { check, collect, equal, type Game, range, rejects, type Stage, sleep, until } from "./stage.js";

/** Makes calls at about 60 Hz, and checks that each reliable one arrives once and in order. */
async function play(conn: Connection<Game>, frames: number): Promise<void> {
  const unreliable = conn.with({ channel: 1, reliability: "unreliableSequenced" });
  const sums: Promise<number>[] = [];
  for (const n of range(frames)) {
    conn.call("Record", 0, n, new Uint8Array(n % 20 === 0 ? 3000 : 30));
    unreliable.call("Record", 1, n, new Uint8Array(30));
    sums.push(conn.invoke("Add", n, 0));
    await sleep(16);
  }
  equal(await Promise.all(sums), range(frames));
  equal(await conn.invoke("Recorded", 0), range(frames));
  const fresh = await conn.invoke("Recorded", 1);
  check(fresh.length > 0, "no unreliable call arrived");
  equal(
    fresh,
    [...new Set(fresh)].sort((a, b) => a - b),
  );
}

export async function loss(stage: Stage): Promise<void> {
  await stage.order("loss");
  const conn = await stage.connect();
  const [counted] = await Promise.all([collect(conn.stream("Count", 5000)), play(conn, 180)]);
  equal(counted, range(5000));
  check(conn.roundTrip >= 45, `the round trip is ${conn.roundTrip} ms, on a link of 50`);
  await conn.close();
}

export async function outage(stage: Stage): Promise<void> {
  const conn = await stage.connect();
  let longestSilence = 0;
  const watch = setInterval(() => (longestSilence = Math.max(longestSilence, conn.silence)), 20);
  await Promise.all([play(conn, 270), sleep(500).then(() => stage.order("outage"))]);
  clearInterval(watch);
  check(longestSilence > 1000, `the longest silence was ${longestSilence} ms`);
  await conn.close();
}

/** WebRTC keeps its connection when the client's port changes. TCP cannot, so the client makes another. */
export async function portChange(stage: Stage): Promise<void> {
  let before: { ID: number; Addr: string } | undefined;
  const connected = async (conn: Connection<Game>) => {
    if (!before) {
      before = await conn.invoke("Who");
      await stage.order("rebind");
    }
    const after = await conn.invoke("Who");
    check(after.Addr !== before.Addr, `the address is still ${after.Addr}`);
    equal(after.ID === before.ID, conn.carrier === "webrtc");
    await play(conn, 30);
    await conn.close();
  };
  await stayConnected(stage.address, connected, stage.options);
}

export async function blockedUDP(stage: Stage): Promise<void> {
  const { webrtc, websocket } = stage.setting.addresses;
  await stage.order("block-udp");
  const conn = await connect<Game>([webrtc, websocket], { ...stage.options, timeout: undefined });
  equal([conn.carrier, conn.address], ["websocket", websocket]);
  await play(conn, 10);
  await conn.close();
}

export async function staying(stage: Stage): Promise<void> {
  const tickets = ["crowd", "first", "second", "wrong"];
  let connections = 0;
  const connected = (conn: Connection<Game>) => {
    connections++;
    conn.call("Kick", "again");
  };
  const credentials = () => tickets.shift() ?? "";
  await rejects(stayConnected(stage.address, connected, { ...stage.options, credentials }), {
    code: CloseCode.BadCredentials,
  });
  equal([connections, tickets], [2, []]);
}

/** The page plays this twice: it reloads itself halfway. */
export async function reload(stage: Stage): Promise<void> {
  const conn = await stage.connect({ storage: sessionStorage });
  const room = await conn.join({ kind: "home", create: true });
  const world = await room.world();
  await until(() => world.mine("Resident"));
  const me = world.mine("Resident") ?? {};
  const who = [room.info.id, world.clientId, String(world.idOf(me))];
  const before = sessionStorage.getItem("who");
  if (before === null) {
    await world.invoke(me, "Earn", 7);
    sessionStorage.setItem("who", JSON.stringify(who));
    location.reload();
    return new Promise(() => undefined);
  }
  equal(who, JSON.parse(before));
  equal(world.all("Resident"), [{ Score: 7 }]);
  equal(await world.invoke(me, "Earn", 1), 8);

  // The seat is not for a page without the secrets.
  const stranger = await stage.connect();
  await rejects(stranger.join({ id: room.info.id }), { code: CloseCode.Full });
  await Promise.all([stranger.close(), conn.close()]);
}

// Times a decoder, in the same way for each contender.

const CLIENTS = 20;

// Gives the same messages to one new client after another. Prints the CPU time that one takes
// for the measured ones, how many moves those bring it, and what it holds at the end.
// A client has apply(message), and units(), which returns its objects.
export function measure(newClient, warmUp, measured) {
  const warmedUp = () => {
    const client = newClient();
    for (const message of warmUp) client.apply(message);
    return client;
  };

  // The first client is not timed. It counts the moves, each of which turns its unit.
  const counter = warmedUp();
  const yaws = new Map(counter.units().map((unit) => [unit, unit.Yaw]));
  let Moves = 0;
  for (const message of measured) {
    counter.apply(message);
    for (const [unit, yaw] of yaws) {
      if (unit.Yaw === yaw) continue;
      Moves++;
      yaws.set(unit, unit.Yaw);
    }
  }

  let micros = 0;
  let Held;
  for (let i = 0; i < CLIENTS; i++) {
    const client = warmedUp();
    const before = process.cpuUsage();
    for (const message of measured) client.apply(message);
    const { user, system } = process.cpuUsage(before);
    micros += user + system;
    Held = client.units().map(({ X, Y, Yaw, HP, Name }) => ({ X, Y, Yaw, HP, Name }));
  }
  process.stdout.write(JSON.stringify({ Micros: micros / CLIENTS, Moves, Held }));
}

// Packs the package, installs it in a project outside the checkout, and compiles and runs a program there.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const program = `
import { CloseCode, type Connection, ConnectionError, connect } from "farcall";

interface Game {
  functions: { Add(a: number, b: number): number };
  types: object;
}

export async function add(conn: Connection<Game>): Promise<number> {
  // @ts-expect-error: the declarations came with the package
  conn.call("Add", "1", 2);
  return conn.invoke("Add", 1, 2);
}

const error = await connect<Game>("webrtc://127.0.0.1:7777#" + "00".repeat(32)).catch((error: unknown) => error);
if (!(error instanceof ConnectionError) || error.code !== CloseCode.Unsupported) throw error;
`;

const forPage = ["--target", "es2022", "--lib", "es2022,dom"];
const forNode = [
  "--target",
  "es2022",
  "--lib",
  "es2022",
  "--types",
  "node",
  "--typeRoots",
  resolve("node_modules/@types"),
];

const project = mkdtempSync(join(tmpdir(), "farcall-"));
const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, stdio: ["ignore", "inherit", "inherit"] });
try {
  rmSync("dist", { recursive: true, force: true });
  run(".", "npm", "pack", "--loglevel=warn", "--pack-destination", project);
  const [tarball] = readdirSync(project);
  writeFileSync(join(project, "package.json"), JSON.stringify({ private: true, type: "module" }));
  writeFileSync(join(project, "main.ts"), program);
  run(project, "npm", "install", "--no-audit", "--no-fund", `./${tarball}`);
  for (const platform of [forPage, forNode]) {
    run(project, resolve("node_modules/.bin/tsc"), "--strict", "--module", "nodenext", ...platform, "main.ts");
  }
  run(project, process.execPath, "main.js");
} finally {
  rmSync(project, { recursive: true });
}

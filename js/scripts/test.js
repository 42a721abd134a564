// Compiles test/**/*.test.ts, and runs them with Node's own test runner.
// With arguments, it runs only the files whose paths contain one of them.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { build } from "esbuild";

const filters = process.argv.slice(2);
const tests = readdirSync("test", { recursive: true })
  .filter((path) => path.endsWith(".test.ts"))
  .filter((path) => filters.length === 0 || filters.some((filter) => path.includes(filter)));
if (tests.length === 0) {
  console.error(`no test file matches ${filters.join(" or ")}`);
  process.exit(2);
}

await build({
  entryPoints: tests.map((path) => `test/${path}`),
  outbase: "test",
  outdir: "build/test",
  bundle: true,
  packages: "external",
  platform: "node",
  format: "esm",
  sourcemap: "inline",
});

const compiled = tests.map((path) => `build/test/${path.replace(/\.ts$/, ".js")}`);
const flags = ["--enable-source-maps", "--test", "--test-reporter=spec"];
process.exit(spawnSync(process.execPath, [...flags, ...compiled], { stdio: "inherit" }).status ?? 1);

// Compiles one TypeScript program and runs it in this process: node scripts/run.js FILE [ARGUMENT...]
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build, stop } from "esbuild";

const [program] = process.argv.splice(2, 1);
// Inside the package, so that the program finds its dependencies.
const builds = fileURLToPath(new URL("../build", import.meta.url));
mkdirSync(builds, { recursive: true });
const directory = mkdtempSync(join(builds, "run-"));
process.on("exit", () => rmSync(directory, { recursive: true }));

const outfile = join(directory, "program.js");
await build({ entryPoints: [program], outfile, bundle: true, packages: "external", platform: "node", format: "esm" });
await stop();
await import(pathToFileURL(outfile));

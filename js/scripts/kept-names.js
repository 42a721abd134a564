import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** The members of a connection that the benchmark in bench/internal/arena/script.mjs stands in for. */
const benchmarked = ["endpoint", "dialled"];

/**
 * Returns the property names that the minifier must keep, beside the platform's, which it knows: those that a page can
 * use, and those that the code has as strings. So a key that travels to the server must be written as a string.
 */
export function keptNames(bundle) {
  const strings = matches(bundle, /"(\w+)"/g);
  const declared = matches(publicDeclarations().replaceAll(/\/\*.*?\*\//gs, ""), /(\w+)/g);
  return [...new Set([...strings, ...declared, ...benchmarked])];
}

/** Returns the declarations of each module from which index.ts exports, without what is marked as internal. */
function publicDeclarations() {
  const directory = mkdtempSync(join(tmpdir(), "farcall-"));
  const read = (module) => readFileSync(join(directory, `${module}.d.ts`), "utf8");
  try {
    const flags = ["-p", "tsconfig.build.json", "--emitDeclarationOnly", "--outDir", directory];
    execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...flags], { stdio: "inherit" });
    return matches(read("index"), /from "(.+)\.js"/g)
      .map(read)
      .join("\n");
  } finally {
    rmSync(directory, { recursive: true });
  }
}

function matches(text, pattern) {
  return Array.from(text.matchAll(pattern), (match) => match[1]);
}

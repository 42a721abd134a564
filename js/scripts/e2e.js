// Builds the scenarios of test/e2e into a directory, for js/e2e. They run on the script that package web embeds.
import { build } from "esbuild";

const common = { bundle: true, format: "esm", tsconfigRaw: {} };
const directory = process.argv[2];
await build({ ...common, entryPoints: ["test/e2e/main.ts"], outfile: `${directory}/page.js`, external: ["farcall"] });
await build({
  ...common,
  entryPoints: ["test/e2e/node.ts"],
  outfile: `${directory}/node.mjs`,
  platform: "node",
  alias: { farcall: "../web/farcall.js" },
  // The package ws is CommonJS, and requires Node's own modules.
  banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' },
});

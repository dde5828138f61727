// Joins the compiled modules into dist/bundle, which is what the package runs. Node takes longer to find and read
// 600 small files than to run them, so this halves the time to start. It can be run alone, after `tsc`.
import { chmodSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "vite";

const ENTRIES = {
  index: "dist/index.js",
  client: "dist/client.js",
  plugin: "dist/plugin.js",
  testing: "dist/testing.js",
  cli: "dist/cli/main.js",
  "launch-plugin": "dist/plugin/launch.js",
};

/** What every server loads at its start. Any other package is loaded on first use, from where it is installed. */
const COPIED_IN = [
  "@cfworker/json-schema",
  "@hono/node-server",
  "@opentelemetry/api",
  "bintrees",
  "commander",
  "fastest-levenshtein",
  "hono",
  "lossless-json",
  "lru-cache",
  "prom-client",
  "tdigest",
  "zod",
];

await build({
  configFile: false,
  root: fileURLToPath(new URL("..", import.meta.url)),
  logLevel: "warn",
  ssr: { noExternal: COPIED_IN },
  build: {
    ssr: true,
    target: "node20.19",
    outDir: "dist/bundle",
    license: { fileName: "LICENSES.md" },
    reportCompressedSize: false,
    rolldownOptions: {
      input: ENTRIES,
      // All two folders deep, since the code finds the console and the sandbox at "../../dist/".
      output: { chunkFileNames: "[name]-[hash].js", comments: false },
    },
  },
});
chmodSync(new URL("../dist/bundle/cli.js", import.meta.url), 0o755);

// Joins Onceover's own modules into dist/bundle, which is what the package runs: Node takes longer to find and read
// hundreds of small files than to run them. It can be run alone.
import { chmodSync } from "node:fs";
import { isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "vite";

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

const ENTRIES = {
  index: at("src/index.ts"),
  client: at("src/sdk/client.ts"),
  guard: at("src/sdk/guard.ts"),
  plugin: at("src/sdk/plugin.ts"),
  testing: at("src/sdk/testing.ts"),
  cli: at("src/cli/main.ts"),
  "launch-plugin": at("src/sdk/plugin/launch.ts"),
  "offload-jobs": at("src/offload-jobs.ts"),
};

await build({
  configFile: false,
  root: at(""),
  logLevel: "warn",
  plugins: [
    {
      // The table of routes is generated and is not packed, so no source map may name it.
      name: "unmapped-routes",
      transform: (code, id) => (id.endsWith("dist/routes.mjs") ? { code, map: { mappings: "" } } : null),
    },
  ],
  build: {
    ssr: true,
    target: "node20.19",
    outDir: "dist/bundle",
    sourcemap: true,
    reportCompressedSize: false,
    rolldownOptions: {
      input: ENTRIES,
      // No package is copied in, so that a user's `npm audit` and `overrides` reach the code that runs.
      external: (id) => !/^[.#]/.test(id) && !isAbsolute(id),
      output: {
        // All two folders deep, as src/lib/package.ts is, which finds the package from there.
        chunkFileNames: "[name]-[hash].js",
        comments: false,
        // The package holds src/ itself, so a path in a stack trace can be opened.
        sourcemapExcludeSources: true,
      },
    },
  },
});
chmodSync(at("dist/bundle/cli.js"), 0o755);

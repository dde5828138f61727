import type { NextConfig } from "next";

export default {
  // Onceover has a native module, and reads files from its own folder. Neither survives bundling.
  serverExternalPackages: ["onceover"],
  // For `output: "standalone"`, which by itself misses that module, and the JavaScript sandbox's extensions.
  outputFileTracingIncludes: {
    "/*": ["./node_modules/@photostructure/sqlite/prebuilds/**", "./node_modules/quickjs-wasi/extensions/**"],
  },
  // Optional. With these, Next.js writes no AGENTS.md, and does not look for upgrades online.
  agentRules: false,
  experimental: { agentUpgrade: false },
} satisfies NextConfig;

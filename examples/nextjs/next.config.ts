import type { NextConfig } from "next";

export default {
  // Onceover has a native module, and reads files from its own folder. Neither survives bundling.
  serverExternalPackages: ["onceover"],
  // For `output: "standalone"`, which cannot find that module by itself.
  outputFileTracingIncludes: { "/*": ["./node_modules/@photostructure/sqlite/prebuilds/**"] },
  // Optional. With these, Next.js writes no AGENTS.md, and does not look for upgrades online.
  agentRules: false,
  experimental: { agentUpgrade: false },
} satisfies NextConfig;

// Installs and builds whatever is missing or out of date, so that `npm start` and `npm test` work on a fresh clone.
import { installIfStale } from "./install.mjs";

installIfStale(new URL("..", import.meta.url), "--ignore-scripts");
await import("./build.mjs");

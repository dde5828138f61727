// Mastra's own server, through its adapter for Hono.
import { serve } from "@hono/node-server";
import { MastraServer } from "@mastra/hono";
import { Hono } from "hono";
import { open } from "../sides/mastra.mjs";
import { announce, options } from "./options.mjs";

const app = new Hono();
await new MastraServer({ app, mastra: (await open(options)).mastra }).init();
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, announce);

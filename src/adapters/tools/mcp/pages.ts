import { type Client, ProtocolError } from "@modelcontextprotocol/client";
import { z } from "zod";
import { isJsonObject, type Json } from "../../../lib/json.js";
import { jsonSchema } from "../../../lib/schemas.js";
import { NO_TIMEOUT } from "./send.js";

const MOST_PAGES = 1000;
/** Some servers hand out a new cursor for ever, with empty pages or the same one. */
const MOST_BARREN_PAGES = 10;

// Each tool is checked later and alone, so that a bad one does not hide the rest.
const pageSchema = z.object({
  tools: z.array(jsonSchema).nullish(),
  nextCursor: z.union([z.string(), z.number()]).nullish(),
});

/** Every tool that a server lists, once each. */
export async function listAllPages(client: Client): Promise<Json[]> {
  const tools = new Map<Json | undefined, Json>();
  const cursors = new Set<string | number>();
  let cursor: string | number | undefined;
  for (let barren = 0; barren < MOST_BARREN_PAGES; ) {
    if (cursors.size === MOST_PAGES) throw new Error(`its list of tools goes on past ${MOST_PAGES} pages`);
    // A server may have tools without declaring them, and many write an empty cursor for "no more".
    const mayBeRefused = cursor === undefined ? !client.getServerCapabilities()?.tools : cursor === "";
    const request = { method: "tools/list", params: cursor === undefined ? {} : { cursor } };
    const page = await client.request(request, pageSchema, { timeout: NO_TIMEOUT }).catch((error) => {
      if (!mayBeRefused || !(error instanceof ProtocolError)) throw error;
    });
    const known = tools.size;
    for (const tool of page?.tools ?? []) tools.set(isJsonObject(tool) ? tool.name : tool, tool);
    barren = tools.size > known ? 0 : barren + 1;
    cursor = page?.nextCursor ?? undefined;
    // Only since 2026 is an empty cursor said to be a cursor.
    if (cursor === undefined || cursors.has(cursor) || (cursor === "" && client.getProtocolEra() !== "modern")) break;
    cursors.add(cursor);
  }
  return [...tools.values()];
}

// Puts each credential where the document's security scheme says that it goes.

import type { Json, JsonObject } from "../../../lib/json.js";
import { quote, suggest } from "../../../lib/problems.js";
import { type ApiDocument, listOf, objectOf, refuse, textOf } from "./document.js";

/** Where a scheme's credential goes, and the text that stands before it there. */
export interface Slot {
  in: "header" | "query" | "cookie";
  name: string;
  prefix: string;
}

/** What can stand in a template as it is: no placeholder, and no secret's reference. */
export const isToken = (text: string) => /^[\w!#$%&'*+.^`|~-]+$/.test(text);

const AUTHORIZATION = { in: "header", name: "authorization" } as const;
/** These need a challenge and an answer, or a signature. */
const NOT_A_TOKEN = /^(digest|hoba|mutual|negotiate|ntlm|oauth|scram-.*|aws.*|dpop)$/;

/** Undefined for a scheme that no fixed text can satisfy. */
function slotOf({ type, scheme, in: place, name }: JsonObject): Slot | undefined {
  const kind = textOf(type).toLowerCase();
  if (kind === "oauth2" || kind === "openidconnect") return { ...AUTHORIZATION, prefix: "Bearer " };
  if (kind === "apikey" && (place === "query" || ((place === "header" || place === "cookie") && isToken(textOf(name)))))
    return { in: place, name: textOf(name), prefix: "" };
  const word = kind === "basic" ? kind : kind === "http" ? textOf(scheme).toLowerCase() : "";
  if (!isToken(word) || NOT_A_TOKEN.test(word)) return undefined;
  return { ...AUTHORIZATION, prefix: `${word.replace(/^./, (first) => first.toUpperCase())} ` };
}

function describe(slot: Slot | undefined): string {
  if (!slot) return "not supported";
  if (slot.prefix === "Basic ") return "user:password, sent as Basic authorization";
  return slot.prefix ? `a token, sent as ${slot.prefix}authorization` : `a key, sent in the ${slot.in} as ${slot.name}`;
}

export class Security {
  private readonly slots = new Map<string, Slot | undefined>();
  private readonly credentials: Map<string, string>;
  private readonly headers: Set<string>;

  /** Throws `invalid_definition` for a credential that has no place. */
  constructor(
    document: ApiDocument,
    settings: { credentials?: Record<string, string> | undefined; headers?: Record<string, string> | undefined },
  ) {
    this.credentials = new Map(Object.entries(settings.credentials ?? {}));
    this.headers = new Set(Object.keys(settings.headers ?? {}).map((name) => name.toLowerCase()));
    // A scheme in a missing file only matters to whoever gives a credential for it.
    const follow = (value: Json | undefined) => {
      try {
        return document.follow(value);
      } catch {
        return {};
      }
    };
    const { securityDefinitions, components } = document.root;
    for (const [name, scheme] of Object.entries(follow(securityDefinitions ?? follow(components).securitySchemes)))
      this.slots.set(name, slotOf(follow(scheme)));
    for (const name of this.credentials.keys()) {
      if (this.slots.get(name)) continue;
      const cause = this.slots.has(name)
        ? "this kind of scheme is not supported. Pass what the API needs in headers."
        : `the document has no security scheme ${quote(name)}. ${suggest(name, this.slots.keys()) || "Use headers."}`;
      throw refuse(cause, `credentials.${name}`);
    }
  }

  get schemes() {
    return [...this.slots].map(([name, slot]) => ({ name, takes: describe(slot), is_supported: slot !== undefined }));
  }

  /** For a document that has schemes, and never says where they apply. */
  get everywhere(): Json {
    return [Object.fromEntries([...this.credentials.keys()].map((name) => [name, []]))];
  }

  /** `security` lists alternatives, each of which needs all of its schemes. The first that can be met is taken. */
  choose(security: Json | undefined): { sent: (Slot & { text: string })[]; lack?: string } {
    const ways = listOf(security).map((way) => Object.keys(objectOf(way)));
    const met = ways.filter((way) => way.every((name) => this.credentials.has(name) || this.isInHeaders(name)));
    const way = met.find((one) => one.some((name) => this.credentials.has(name))) ?? [];
    const sent = way.flatMap((name) => {
      const [slot, credential] = [this.slots.get(name), this.credentials.get(name)];
      return slot && credential ? { ...slot, text: slot.prefix + credential } : [];
    });
    if (ways.length === 0 || met.length > 0) return { sent };
    const needed = ways.map((one) => one.map(quote).join(" with ")).join(" or ");
    return { sent, lack: `It needs a credential for ${needed}, and none was given.` };
  }

  private isInHeaders(scheme: string): boolean {
    const slot = this.slots.get(scheme);
    if (!slot) return this.headers.size > 0;
    return slot.in !== "query" && this.headers.has(slot.in === "cookie" ? slot.in : slot.name.toLowerCase());
  }
}

import { messageOf, OnceoverError } from "../../../lib/errors.js";
import { isOwnReference, sharedReference } from "../../credentials.js";
import { NotSent } from "../http/failure.js";
import type { Outside } from "../http/send.js";
import { referencesIn, withSecrets } from "../http/template.js";
import type { McpServerConfig } from "../tool-config.js";
import { Link, type SourceOptions } from "./link.js";
import { OAuthSource } from "./oauth-source.js";
import type { Upstream } from "./send.js";
import { SignIns } from "./sign-ins.js";
import { McpSource } from "./source.js";

type Secret = Outside["secret"];

/** An MCP server whose headers may name secrets. With a member's own, each member gets a session of their own. */
export function mcpSourceWithSecrets(name: string, config: McpServerConfig, options: SourceOptions, secret: Secret) {
  const { headers = {} } = config;
  const references = referencesIn(headers);
  const { keeper, ambient } = options;
  const signIns = config.oauth && keeper && new SignIns(name, config, options.fetch === undefined, keeper, ambient);
  if (references.length === 0)
    return signIns ? new OAuthSource(signIns, config, options) : new McpSource(name, config, options);

  // Secrets are read for each request, so a new value needs no new session.
  const send: typeof fetch = async (url, init) => {
    const filled = new Headers(init?.headers);
    try {
      for (const header of await sharedHeaders(headers, (reference) => secret(reference, String(url))))
        filled.set(...header);
    } catch (error) {
      throw new NotSent(messageOf(error));
    }
    return (options.fetch ?? fetch)(url, { ...init, headers: filled });
  };
  if (signIns) return new OAuthSource(signIns, { ...config, headers: {} }, { ...options, fetch: send });
  const callers = references.some(isOwnReference) ? memberLinks(name, config, options, secret) : undefined;
  return new McpSource(name, { ...config, headers: {} }, { ...options, fetch: send }, callers);
}

/** Tools are listed for nobody in particular: with the workspace's secret of that name, if it may go there. */
async function sharedHeaders(headers: Record<string, string>, read: (reference: string) => Promise<string>) {
  const filled = Object.entries(headers).map(async ([header, text]) => {
    try {
      return Object.entries(await withSecrets({ [header]: sharedReference(text) }, read));
    } catch (error) {
      const isWithheld = error instanceof OnceoverError && ["not_found", "forbidden"].includes(error.code);
      if (isWithheld && referencesIn(text).some(isOwnReference)) return [];
      throw error;
    }
  });
  return (await Promise.all(filled)).flat();
}

function memberLinks(name: string, config: McpServerConfig, options: SourceOptions, secret: Secret): Upstream {
  // A member's token is the latest that one of their calls has read.
  const members = new Map<string, { link: Link; headers: Record<string, string> }>();

  function linkOf(memberId: string): Link {
    const send: typeof fetch = (url, init) => {
      const headers = new Headers(init?.headers);
      for (const header of Object.entries(members.get(memberId)?.headers ?? {})) headers.set(...header);
      return (options.fetch ?? fetch)(url, { ...init, headers });
    };
    return new Link(name, { ...config, headers: {} }, { ...options, fetch: send });
  }

  return {
    async session(context) {
      // This rejects unless the actor is the member who started the run.
      const headers = await withSecrets(config.headers ?? {}, (reference) =>
        secret(reference, String(config.url), context),
      );
      const link = members.get(context.actor.id)?.link ?? linkOf(context.actor.id);
      members.set(context.actor.id, { link, headers });
      return link.session();
    },
    close: async () => void (await Promise.all([...members.values()].map(({ link }) => link.close()))),
  };
}

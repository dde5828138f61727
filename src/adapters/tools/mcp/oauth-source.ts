// An MCP server whose requests carry an OAuth access token.

import type { RunRecord } from "../../../core/model/run.js";
import { memberOf } from "../../../core/model/sign-in.js";
import type { Glance, Tool, ToolContext, ToolSpec } from "../../../core/model/tool.js";
import { messageOf, OnceoverError } from "../../../lib/errors.js";
import { keptIn } from "../../../lib/once-per.js";
import { NotSent, networkCauseOf } from "../http/failure.js";
import type { McpServerConfig } from "../tool-config.js";
import { Link, type SourceOptions } from "./link.js";
import { ANSWER_MS, type Upstream } from "./send.js";
import type { Session } from "./session.js";
import type { SignIns } from "./sign-ins.js";
import { McpSource } from "./source.js";

/** Wherever a sign-in is what is missing, its errors say so, and the gate waits for one. */
export class OAuthSource extends McpSource {
  private readonly members: MemberLinks | undefined;

  constructor(
    readonly signIns: SignIns,
    config: McpServerConfig,
    options: SourceOptions,
  ) {
    const sendAs = (who: Who) => ({ ...options, fetch: bearing(signIns, who, options.fetch ?? fetch) });
    const linkOf = (member: string) =>
      new Link(
        signIns.server,
        config,
        sendAs(async () => member),
      );
    const callers = signIns.isPerMember ? memberLinks(signIns, linkOf) : undefined;
    super(
      signIns.server,
      config,
      sendAs(() => signIns.lister()),
      callers,
    );
    this.members = callers;
  }

  /** Rejects unless the run may call the tool just now. */
  async admit(tool: string, run: RunRecord | undefined): Promise<void> {
    await this.signIns.need(holderOf(this.signIns, run), tool);
  }

  override tools(wanted?: readonly string[]): Promise<ReadonlyMap<string, Tool>> {
    return this.signedIn(() => super.tools(wanted));
  }

  override glance(): Promise<Glance> {
    return this.signIns.lister().then(
      () => super.glance(),
      (error) => ({ tools: NO_TOOLS, fault: { message: messageOf(error) } }),
    );
  }

  protected override refresh(): Promise<void> {
    return this.signedIn(() => super.refresh());
  }

  /** A token is refreshed here, where a delay or a failure still proves that the call was not sent. */
  override async session(context: ToolContext, spec: ToolSpec): ReturnType<Upstream["session"]> {
    const { signIns } = this;
    const member = signIns.isPerMember ? holderOf(signIns, await signIns.keeper.reader.run(context.run_id)) : undefined;
    const open = async () => {
      await signIns.token(member, true);
      return super.session(context, spec);
    };
    return this.signedIn(open, () => signIns.need(member, spec.name));
  }

  /** The list's session has any one member's token, so a run reads over its own member's. */
  protected override async sessionToRead(run: RunRecord): Promise<Session> {
    const member = holderOf(this.signIns, run);
    return member && this.members ? this.members.sessionOf(member) : super.sessionToRead(run);
  }

  private async signedIn<T>(work: () => Promise<T>, check = (): Promise<unknown> => this.signIns.lister()): Promise<T> {
    await check();
    // The work itself may have found that the sign-in has ended.
    return work().catch((error) => check().then(() => Promise.reject(error)));
  }
}

const NO_TOOLS: ReadonlyMap<string, Tool> = new Map();

function holderOf({ isPerMember, server }: SignIns, run: RunRecord | undefined): string | undefined {
  const member = isPerMember && run ? memberOf(run) : undefined;
  if (member || !isPerMember) return member;
  const message = `Each member signs in to the MCP server "${server}", so it works only in a run that a member starts as themselves.`;
  throw new OnceoverError("tool_unavailable", message);
}

type MemberLinks = Upstream & { sessionOf(member: string): Promise<Session> };

/** Each sign-in gets a session of its own. `OAuthSource.session` has checked that the actor is the member. */
function memberLinks(signIns: SignIns, linkOf: (member: string) => Link): MemberLinks {
  const links = new Map<string, Link>();
  async function sessionOf(member: string): Promise<Session> {
    const { serial } = (await signIns.need(member)).body;
    return keptIn(links, serial, () => linkOf(member)).session();
  }
  return {
    sessionOf,
    session: ({ actor }) => sessionOf(actor.id),
    close: async () => void (await Promise.all([...links.values()].map((link) => link.close()))),
  };
}

type Who = () => Promise<string | undefined>;

/** It never sends a call twice. One that was turned away at the door fails as `NotSent`, and its sender decides. */
function bearing(signIns: SignIns, who: Who, send: typeof fetch): typeof fetch {
  const unsent = (error: unknown): never => {
    throw new NotSent(networkCauseOf(error));
  };
  return async (url, init) => {
    const tool = toolCalledBy(init?.body);
    const renewed = new Set<string | undefined>();
    for (;;) {
      const member = await who().catch(unsent);
      const token = await signIns.token(member).catch(unsent);
      const headers = new Headers(init?.headers);
      headers.set("authorization", `Bearer ${token}`);
      const response = await send(url, { ...init, headers });
      if (response.status === 403 && tool !== undefined) {
        const scopes = (await import("./oauth.js")).scopesLacking(response);
        if (scopes.length === 0) return response;
        await response.body?.cancel();
        await signIns.noteLack(member, `${signIns.server}.${tool}`, scopes).catch(unsent);
        throw new NotSent("its token lacks a scope");
      }
      if (response.status !== 401) return response;
      signIns.reject(member, token);
      if (tool !== undefined && !(await refusesPing(send, url, headers))) return response;
      await response.body?.cancel();
      if (tool !== undefined) throw new NotSent("it refused the access token");
      if (renewed.has(member)) {
        await signIns.end(member, token).catch(unsent);
        throw new NotSent("it refuses even a new access token");
      }
      renewed.add(member);
    }
  };
}

function toolCalledBy(body: unknown): string | undefined {
  const message = typeof body === "string" && body.includes('"tools/call"') ? JSON.parse(body) : undefined;
  return message?.method === "tools/call" ? String(message.params?.name) : undefined;
}

/** A tool can act and then answer 401. Only one that the same token gets for a ping comes from in front of the tool. */
async function refusesPing(send: typeof fetch, url: Parameters<typeof fetch>[0], given: Headers): Promise<boolean> {
  const headers = new Headers([...given].filter(([name]) => !/^mcp-(method|name|param-)/.test(name)));
  const { PING } = await import("./oauth.js");
  // A redirect would take the config's own headers to another origin.
  const init = { method: "POST", headers, body: PING, redirect: "manual" as const };
  const response = await send(url, { ...init, signal: AbortSignal.timeout(ANSWER_MS) }).catch(() => undefined);
  await response?.body?.cancel();
  return response?.status === 401;
}

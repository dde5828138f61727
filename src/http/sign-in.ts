// The routes by which a browser gets and gives up its cookie. They are no operations, since a program has no use for them.

import type { Context, Hono } from "hono";
import { serialize } from "hono/utils/cookie";
import { z } from "zod";
import { bareCall } from "../api/operation.js";
import { DEFAULT_WORKSPACE, NOBODY } from "../core/model/caller.js";
import type { OidcRefusal } from "../features/accounts/contract.js";
import {
  endBrowserSession,
  OidcProvider,
  OidcRefused,
  openBrowserSession,
  signInWithOidc,
} from "../features/accounts/index.js";
import { messageOf, OnceoverError } from "../lib/errors.js";
import { checkedInput } from "../lib/problems.js";
import { checkOwnPage, readCookie, sessionCookie, sessionIn } from "./cookie.js";
import { bearerOf, type HttpOptions, type Origin, readBody } from "./request.js";
import { json } from "./response.js";

type Env = { Bindings: Origin };

const CALLBACK = "/v1/auth/oidc/callback";
const FLOW_SECONDS = 900;

const startSchema = z.strictObject({
  // One that would not fit in a cookie is dropped.
  next: z
    .string()
    .max(2000)
    .regex(/^\/[!-~]*$/)
    .catch("/"),
  invite: z.string().trim().max(200).optional(),
});

/** A sign-in that is under way. It is in a cookie of its own, which ties it to the browser that began it. */
const flowSchema = startSchema.extend({
  redirect_uri: z.url(),
  state: z.string(),
  nonce: z.string(),
  verifier: z.string(),
});
type Flow = z.output<typeof flowSchema>;

export function addSignIn(app: Hono<Env>, { services, basePath }: HttpOptions): void {
  const { accounts, ambient } = services;
  const { oidc } = accounts;
  const provider = oidc && new OidcProvider(oidc);

  function callOf({ req, env }: Context<Env>) {
    if (env.actor) throw new OnceoverError("forbidden", "An app's actor has no session here.");
    return bareCall(
      services,
      { ...NOBODY, workspace_id: DEFAULT_WORKSPACE },
      "auth.login",
      env.address,
      req.raw.signal,
    );
  }

  /** The origin of the page that sent the request, which must be the console. */
  function ownOrigin({ req, env }: Context<Env>): string {
    checkOwnPage(req, env.site);
    return URL.parse(req.header("origin") ?? "")?.origin ?? new URL(req.url).origin;
  }

  async function cookieOf({ req, env }: Context<Env>, origin: string, token: string): Promise<string> {
    const { expiresAtMs } = await accounts.credentials.identify(token);
    return sessionCookie(req, env.site, origin, token, Math.ceil(((expiresAtMs ?? 0) - ambient.clock.now()) / 1000));
  }

  /** `Lax`, since the browser comes back from the provider's site. */
  function flowCookie(flow: Flow, maxAge: number): string {
    const value = maxAge > 0 ? Buffer.from(JSON.stringify(flow)).toString("base64url") : "";
    const reach = {
      path: basePath + CALLBACK,
      secure: flow.redirect_uri.startsWith("https:"),
      sameSite: "Lax",
    } as const;
    return serialize(flowName(flow.state), value, { ...reach, httpOnly: true, maxAge });
  }

  function logFailure(error: unknown): void {
    // The library's own message is general. The provider's words, or the failed check, are beside it.
    const { cause, error: code, error_description } = Object(error);
    const parts = [messageOf(error), cause instanceof Error && cause.message, code, error_description];
    ambient.log.warn({ cause: ambient.redact(parts.filter(Boolean).join(": ")) }, "Single sign-on failed");
  }

  app.post("/v1/auth/cookie", async (context) => {
    const origin = ownOrigin(context);
    const token = await openBrowserSession(callOf(context), bearerOf(context.req) ?? "");
    return json({}, 200, { "set-cookie": await cookieOf(context, origin, token) });
  });

  app.delete("/v1/auth/cookie", async (context) => {
    const { req, env } = context;
    const origin = ownOrigin(context);
    await endBrowserSession(callOf(context), sessionIn(req, env.site) ?? "");
    return json({}, 200, { "set-cookie": sessionCookie(req, env.site, origin, "", 0) });
  });

  if (!oidc || !provider) return;

  app.post("/v1/auth/oidc", async (context) => {
    const origin = ownOrigin(context);
    const { next, invite } = checkedInput(startSchema, await readBody(context.req, services.limits));
    const home = context.env.site.publicUrl ?? new URL(origin);
    // A cookie that is set here would not reach the callback there.
    if (home.hostname !== new URL(origin).hostname) {
      return json({ url: home.origin + basePath + next + (invite ? `#${new URLSearchParams({ invite })}` : "") });
    }
    const { url, challenge } = await provider.start(home.origin + basePath + CALLBACK).catch((error) => {
      logFailure(error);
      const fix = "Try again, or ask whoever runs this server to look at its log.";
      throw new OnceoverError("conflict", `The sign-in provider could not be reached. ${fix}`);
    });
    return json({ url }, 200, { "set-cookie": flowCookie({ ...challenge, next, invite }, FLOW_SECONDS) });
  });

  app.get(CALLBACK, async (context) => {
    const { req } = context;
    const call = callOf(context);
    const flow = readFlow(readCookie(req, flowName(req.query("state") ?? "")));
    if (!flow) return redirect(`${basePath}/${refusal("expired")}`, []);
    const { origin } = new URL(flow.redirect_uri);
    const [page, spent] = [origin + basePath + flow.next, flowCookie(flow, 0)];
    try {
      const person = await provider.finish(flow, new URL(req.url).search).catch((error) => {
        logFailure(error);
        throw new OidcRefused(req.query("error") === "access_denied" ? "denied" : "provider");
      });
      const token = await signInWithOidc(call, oidc, person, flow.invite).catch((error) => {
        const { subject, groups } = person;
        if (error instanceof OidcRefused)
          ambient.log.warn({ reason: error.reason, subject, groups }, "A sign-in was refused");
        throw error;
      });
      return redirect(`${page}#signed_in=1`, [spent, await cookieOf(context, origin, token)]);
    } catch (error) {
      if (error instanceof OidcRefused) return redirect(page + refusal(error.reason), [spent]);
      throw error;
    }
  });
}

/** Named after the state, so that two tabs can sign in at once. */
const flowName = (state: string) => `onceover_sign_in_${state.slice(0, 12)}`;

const refusal = (reason: OidcRefusal) => `#refused=${reason}`;

function readFlow(cookie = ""): Flow | undefined {
  try {
    return flowSchema.parse(JSON.parse(Buffer.from(cookie, "base64url").toString()));
  } catch {
    return undefined;
  }
}

function redirect(location: string, cookies: string[]): Response {
  const headers = new Headers({ location, "cache-control": "no-store", "referrer-policy": "no-referrer" });
  for (const cookie of cookies) headers.append("set-cookie", cookie);
  return new Response(null, { status: 303, headers });
}

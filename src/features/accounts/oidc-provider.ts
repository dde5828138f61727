// The exchange with an OpenID Connect provider. It ends with who the person is there.

import type { ClientAuth, Configuration } from "openid-client";
import { invariant } from "../../lib/errors.js";
import type { OidcConfig } from "./config.js";
import { emailSchema } from "./contract.js";

/** What the provider says of someone who has signed in. */
export interface Person {
  issuer: string;
  subject: string;
  email: string | undefined;
  isVerified: boolean;
  groups: string[];
}

/** What the browser keeps between leaving and coming back, so that any node can finish. */
export interface Challenge {
  redirect_uri: string;
  state: string;
  nonce: string;
  verifier: string;
}

type Claims = Record<string, unknown>;

const TIMEOUT_SECONDS = 15;

const library = () => import("openid-client");

export class OidcProvider {
  private discovered: Promise<Configuration> | undefined;

  constructor(private readonly config: OidcConfig) {}

  async start(redirect_uri: string): Promise<{ url: string; challenge: Challenge }> {
    const [client, server] = await Promise.all([library(), this.server()]);
    const [state, nonce, verifier] = [client.randomState(), client.randomNonce(), client.randomPKCECodeVerifier()];
    // Some providers refuse a scope that they do not know.
    const offered = server.serverMetadata().scopes_supported ?? [];
    const ofGroups = ["groups", this.config.groups_claim].filter((scope) => offered.includes(scope));
    const url = client.buildAuthorizationUrl(server, {
      redirect_uri,
      state,
      nonce,
      scope: [...new Set(["openid", ...(this.config.scopes ?? ["email", "profile", ...ofGroups])])].join(" "),
      code_challenge: await client.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
    });
    return { url: url.href, challenge: { redirect_uri, state, nonce, verifier } };
  }

  /** `query` is what the browser brought back. */
  async finish({ redirect_uri, state, nonce, verifier }: Challenge, query: string): Promise<Person> {
    const [client, server] = await Promise.all([library(), this.server()]);
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
    const tokens = await client.authorizationCodeGrant(server, new URL(redirect_uri + query), checks);
    const own = tokens.claims();
    invariant(own, "a nonce was checked without an ID token");
    const { groups_claim, trust_email } = this.config;
    // A provider may keep these out of the ID token.
    const isWhole = ["email", "email_verified", groups_claim].every((name) => claimOf(own, name) !== undefined);
    const more: Claims =
      isWhole || !server.serverMetadata().userinfo_endpoint
        ? {}
        : await client.fetchUserInfo(server, tokens.access_token, own.sub);
    const email = own.email ?? more.email;
    const verified = own.email === email && "email_verified" in own ? own.email_verified : undefined;
    const verdict = verified ?? (more.email === email ? more.email_verified : undefined) ?? trust_email;
    const groups = [claimOf(own, groups_claim) ?? claimOf(more, groups_claim)].flat();
    return {
      issuer: own.iss,
      subject: own.sub,
      // Lower case turns some other letters, such as the kelvin sign, into ASCII ones.
      email: /^[ -~]+$/.test(String(email)) ? emailSchema.safeParse(email).data : undefined,
      // Cognito sends it as text.
      isVerified: verdict === true || verdict === "true",
      groups: groups.filter((group) => typeof group === "string"),
    };
  }

  /** Found at the first sign-in, so that the server starts while the provider is down. A failure is not kept. */
  private server(): Promise<Configuration> {
    this.discovered ??= this.discover().catch((error) => {
      this.discovered = undefined;
      throw error;
    });
    return this.discovered;
  }

  private async discover(): Promise<Configuration> {
    const client = await library();
    const { client_id, client_secret } = this.config;
    const issuer = new URL(this.config.issuer);
    const withSecret: ClientAuth = (server, ...rest) => {
      const takesPost = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
      return (takesPost ? client.ClientSecretPost : client.ClientSecretBasic)(client_secret)(server, ...rest);
    };
    return client.discovery(issuer, client_id, undefined, client_secret ? withSecret : client.None(), {
      timeout: TIMEOUT_SECONDS,
      execute: [
        client.enableNonRepudiationChecks,
        ...(issuer.protocol === "http:" ? [client.allowInsecureRequests] : []),
      ],
    });
  }
}

/** A claim's own name may have dots, as a URL does, so the whole name comes first. */
function claimOf(claims: Claims, name: string): unknown {
  return claims[name] ?? name.split(".").reduce<unknown>((inner, key) => Object(inner)[key], claims);
}

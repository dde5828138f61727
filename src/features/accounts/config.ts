import { z } from "zod";
import { parseAllowedHost } from "../../adapters/tools/http/address.js";
import type { ConfigSection, ValuesOf } from "../../catalogue/config.js";
import { httpUrlSchema } from "../../lib/schemas.js";
import { roleSchema } from "./contract.js";

declare module "../../catalogue/config.js" {
  interface Config extends ValuesOf<typeof accountsConfig> {}
}

const isPrivateLine = (url: string) =>
  /^https:|^http:\/\/(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?(\/|$)/i.test(url);

const oidcSchema = z.strictObject({
  issuer: httpUrlSchema
    .refine(isPrivateLine, "expected an https:// URL. Plain http:// is only for a provider on this machine")
    .refine(
      (url) => !url.includes("/.well-known/"),
      "expected the issuer alone, without /.well-known/ and what follows",
    )
    .describe("The provider's issuer URL."),
  client_id: z.string().trim().min(1).describe("The client that you registered with the provider."),
  client_secret: z.string().trim().min(1).optional().describe("Leave it out for a public client."),
  groups_claim: z
    .string()
    .min(1)
    .default("groups")
    .describe("The claim that lists a person's groups. Dots lead into a nested one."),
  roles: z
    .record(z.string().min(1), roleSchema)
    .optional()
    .describe('The role that each group gives, with "*" for everyone else. Without it, people join by invite.'),
  scopes: z
    .array(z.string().regex(/^\S+$/, "expected one scope, with no space"))
    .optional()
    .describe("Asked for besides openid. Default: email, profile, and groups if the provider lists it."),
  trust_email: z
    .boolean()
    .default(false)
    .describe("Takes an email as verified when the provider sends no email_verified."),
  session_hours: z.number().positive().max(336).default(12).describe("How long a sign-in lasts."),
});
export type OidcConfig = z.output<typeof oidcSchema>;

function isRange(entry: string): boolean {
  const host = parseAllowedHost(entry);
  return host !== undefined && "range" in host && host.port === undefined;
}

export const accountsConfig = {
  shape: {
    auth: z
      .strictObject({
        oidc: oidcSchema.optional().describe("Single sign-on with an OpenID Connect provider."),
        passwords: z.boolean().default(true).describe("False leaves only single sign-on, and API keys."),
      })
      .refine(({ oidc, passwords }) => passwords || oidc, {
        path: ["passwords"],
        error: "nobody could sign in. Set auth.oidc, or leave passwords on",
      })
      .prefault({})
      .describe("How people sign in."),
    trusted_proxies: z
      .array(z.string().refine(isRange, 'expected an address or a CIDR range with no port, such as "10.0.0.0/8"'))
      .default([])
      .describe("The addresses or CIDR ranges whose X-Forwarded-For and X-Forwarded-Host are believed."),
  },
  variables: { auth: ["issuer", "client_id", "client_secret"] },
} satisfies ConfigSection;

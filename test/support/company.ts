import { startAuthServer } from "./auth-server.js";

export const CLIENT = { client_id: "onceover", client_secret: "the-client's+secret/0123456789" };

/**
 * A company's OpenID provider, with a client for the server at `root`. Each person has a verified email at example.com,
 * unless their entry in `people` says otherwise. A test may change the entries between sign-ins.
 */
export async function startCompany(root: string, people: Record<string, object>, settings = {}) {
  const server = await startAuthServer({
    clients: [{ ...CLIENT, redirect_uris: [`${root}/v1/auth/oidc/callback`] }],
    scopes: ["openid"],
    claims: { email: ["email", "email_verified"], profile: ["name", "realm"], groups: ["groups"] },
    findAccount: (_context, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, ...people[sub] }),
    }),
    ...settings,
  });
  return Object.assign(server, { people, oidc: { issuer: server.issuer, ...CLIENT } });
}

import { createHmac, randomBytes } from "node:crypto";
import { feature } from "../../api/feature.js";
import { RateLimits } from "../../api/overload.js";
import { accountsConfig, type OidcConfig } from "./config.js";
import type { Signup } from "./contract.js";
import { Credentials, SETUP_USED, setupIn } from "./directory.js";
import { inviteOperations } from "./invites.js";
import { keyOperations } from "./keys.js";
import { memberOperations } from "./members.js";
import { PASSWORD_COST, SignInLimit } from "./passwords.js";
import { register } from "./register.js";
import { sessionOperations } from "./sessions.js";

export { endBrowserSession, openBrowserSession } from "./browser-sessions.js";
export { type Credentials, credentialsIn, findMember, invitesOf, membersOf } from "./directory.js";
export { OidcRefused, signInWithOidc } from "./oidc-members.js";
export { OidcProvider } from "./oidc-provider.js";

declare module "../../api/feature.js" {
  interface Host {
    /** The operator's key. */
    apiKey: string | undefined;
    signup?: Signup | undefined;
    /** Only tests lower it. */
    passwordCost?: number | undefined;
  }
}
declare module "../../api/operation.js" {
  interface Services {
    accounts: Accounts;
  }
}

export const accountsFeature = feature({
  operations: {
    "auth.register": register,
    ...sessionOperations,
    ...inviteOperations,
    ...memberOperations,
    ...keyOperations,
  },
  config: accountsConfig,
  open(services, { config: { auth }, apiKey, signup = "invite", passwordCost = PASSWORD_COST }) {
    const { store, ambient, limits } = services;
    // Worked out from the operator's key, so that it is the same at each start and is stored nowhere.
    const setup = createHmac("sha256", apiKey ?? randomBytes(32))
      .update("setup link")
      .digest("hex");
    services.accounts = {
      signup,
      allowsPasswords: auth.passwords,
      oidc: auth.oidc,
      passwordCost,
      credentials: new Credentials(store, ambient.clock, apiKey, auth.passwords),
      signIns: new SignInLimit(ambient.clock, limits.sign_in_failures),
      rates: new RateLimits(ambient.clock, limits),
      setupToken: async () => ((await setupIn(store).get(SETUP_USED)) ? undefined : `oo_setup_${setup}`),
    };
  },
});

interface Accounts {
  signup: Signup;
  allowsPasswords: boolean;
  oidc: OidcConfig | undefined;
  passwordCost: number;
  credentials: Credentials;
  signIns: SignInLimit;
  rates: RateLimits;
  /** The invite that makes the default workspace's first owner, until it has been used. */
  setupToken(): Promise<string | undefined>;
}

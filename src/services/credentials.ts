import { hash, timingSafeEqual } from "node:crypto";
import { type Caller, DEFAULT_OWNER, DEFAULT_WORKSPACE } from "../domain/caller.js";
import { OnceoverError } from "../domain/errors.js";

const hashOf = (token: string) => hash("sha256", token, "buffer");

/** Knows the owner's key by its hash. With no key, nobody is let in. */
export function authenticator(ownerKey: string | undefined): (token: string | undefined) => Caller {
  const expected = ownerKey === undefined ? undefined : hashOf(ownerKey);
  const where = expected
    ? "The key is ONCEOVER_API_KEY, or else the file api-key in the data folder."
    : "This instance has no key: set ONCEOVER_API_KEY, or pass api_key to createOnceover.";
  return (token) => {
    if (expected && token && timingSafeEqual(hashOf(token), expected)) {
      return { workspace_id: DEFAULT_WORKSPACE, member: DEFAULT_OWNER, via: "api" };
    }
    const cause = token ? "That API key is not known." : 'Send "Authorization: Bearer <API key>".';
    throw new OnceoverError("unauthorized", `${cause} ${where}`);
  };
}

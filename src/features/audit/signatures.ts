import { createPrivateKey, createPublicKey, sign, verify } from "node:crypto";
import { derivedKey } from "../../catalogue/vault.js";
import { canonicalJson } from "../../lib/json.js";
import type { Head } from "./contract.js";

// What comes before the 32 bytes of an Ed25519 key in DER, from RFC 8410.
const PRIVATE_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");
const PUBLIC_PREFIX = Buffer.from("302a300506032b6570032100", "hex");

/** It is derived from the server's secret key, so the database alone is not enough to sign. */
function signingKey(secretKey: Buffer) {
  const key = Buffer.concat([PRIVATE_PREFIX, derivedKey(secretKey, "audit")]);
  return createPrivateKey({ key, format: "der", type: "pkcs8" });
}

export function publicKeyOf(secretKey: Buffer | undefined): string | null {
  if (!secretKey) return null;
  const der = createPublicKey(signingKey(secretKey)).export({ format: "der", type: "spki" });
  return der.toString("hex", PUBLIC_PREFIX.length);
}

const signedBytes = (head: object) => Buffer.from(canonicalJson({ ...head, signature: undefined }));

export function signed(given: Omit<Head, "public_key" | "signature">, secretKey: Buffer | undefined): Head {
  const head = { ...given, public_key: publicKeyOf(secretKey) };
  return {
    ...head,
    signature: secretKey ? sign(null, signedBytes(head), signingKey(secretKey)).toString("hex") : null,
  };
}

/** Whether the signature is that of the head's own key. A head with no key must have none. */
export function isSignatureRight(head: Head): boolean {
  const { public_key, signature } = head;
  if (public_key === null || signature === null) return public_key === signature;
  if (!/^[\da-f]{64}$/.test(public_key) || !/^[\da-f]{128}$/.test(signature)) return false;
  const der = Buffer.concat([PUBLIC_PREFIX, Buffer.from(public_key, "hex")]);
  const key = createPublicKey({ key: der, format: "der", type: "spki" });
  return verify(null, signedBytes(head), key, Buffer.from(signature, "hex"));
}

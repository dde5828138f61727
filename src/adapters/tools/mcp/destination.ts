import { digest } from "../../../lib/digest.js";
import type { Redact } from "../../../lib/redaction.js";
import type { McpServerConfig } from "../tool-config.js";

// Narrower than what is redacted. Here the safe mistake is to keep a value, which at worst asks people again.
const CREDENTIAL =
  /secret|passw|passphrase|credential|authoriz|cookie|((api|access|private|auth|signing)_?key|token)$|(^|_)(auth|pass|pwd|pat|jwt|sig|signature)$/;
const TENANT_WORDS = "tenant|org|organi[sz]ation|account|project|workspace|space|team|customer|site|partition|routing";
const TENANT = new RegExp(`(^|_)(${TENANT_WORDS})(_?(id|key|name|slug))?$`);
const PLACE = /_(path|file|dir|host|name|arn)$/;
const PATH = /^(~|\.{0,2})\/[\w./~ -]*$/;
/** The keys of many payment services say whether the money is real, as in `sk_live_`. */
const MODE = /\b[a-z]+_(test|live)_/;

/**
 * A digest of where a server's calls go. It takes the settings as written, so that it is the same on every node, and
 * leaves out credentials, so that one can be rotated while approvals wait. `redact` finds those that have no name.
 */
export function destinationOf(
  { url, command, args = [], cwd = ".", env = {}, headers = {}, oauth }: Partial<McpServerConfig>,
  redact: Redact,
): string {
  const named = (values: Record<string, string>, spell: (name: string) => string) =>
    Object.fromEntries(Object.entries(values).map(([name, text]) => [spell(name), lasting(name, text, redact)]));
  const flagBefore = (index: number) => /^-[\w-]+$/.exec(args[index - 1] ?? "")?.[0] ?? "";
  return digest({
    url: lasting("", url ?? "", redact),
    command: command ?? "",
    args: args.map((text, index) =>
      flagBefore(index).startsWith("--no-") ? text : lasting(flagBefore(index), text, redact),
    ),
    cwd,
    env: named(env, (name) => name),
    headers: named(headers, (name) => name.toLowerCase()),
    // This chooses the account that a call acts on.
    ...(typeof oauth === "object" && oauth.per_member && { per_member: true }),
  }).slice(0, 32);
}

/** What is left of a setting when its credentials are taken out. */
function lasting(name: string, text: string, redact: Redact): string {
  const words = name.replaceAll(/(?<=[a-z])(?=[A-Z])|\W/g, "_").toLowerCase();
  if (text.includes("://")) return withoutLogin(text, redact);
  if (TENANT.test(words) || PLACE.test(words) || PATH.test(text)) return text;
  if (CREDENTIAL.test(words) && !text.startsWith("--")) return MODE.exec(text)?.[0] ?? "";
  // Any other key may as well name a sheet or a queue.
  if (words.endsWith("key")) return MODE.exec(text)?.[0] ?? text;
  // `--token=abc`, `X-Api-Key: abc` and each part of `Server=db;Password=abc` carry a name of their own.
  if (!/^[\w -]+[=:]/.test(text)) return (MODE.exec(text)?.[0] ?? "") + redact(text);
  return text.replaceAll(/([\w-]+)[=:]\s*([^;]*)/g, (_, label, value) => `${label}=${lasting(label, value, redact)}`);
}

// Not `new URL`: it refuses connection strings that list several hosts, and URLs inside a longer argument.
function withoutLogin(text: string, redact: Redact): string {
  return text
    .replace(/(https?:\/\/)[^\s/:@]+:?@/, "$1")
    .replace(/(:\/\/[^\s/:@]*):[^\s/]*@/, "$1@")
    .replace(/(https?:\/\/[^/?]*)([^?]*)/, (_, origin, path) => origin + redact(path))
    .replaceAll(/([?&;][\w.-]+)=([^&;#]*)/g, (_, label, value) => `${label}=${lasting(label, value, redact)}`);
}

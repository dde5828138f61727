// What `sslmode` and its fellow settings mean to libpq. The driver reads them otherwise.
import { existsSync, readFileSync } from "node:fs";
import { isIP } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { type ConnectionOptions, checkServerIdentity } from "node:tls";
import { messageOf, OnceoverError } from "../../../lib/errors.js";

/** For each mode, whether each try uses TLS. "no-verify" is the driver's own. */
const TRIES = new Map([
  ["disable", [false]],
  ["allow", [false, true]],
  ["prefer", [true, false]],
  ["require", [true]],
  ["verify-ca", [true]],
  ["verify-full", [true]],
  ["no-verify", [true]],
]);
const OURS = /^(ssl|sslmode|sslrootcert|sslcert|sslkey|sslpassword|sslcrl|uselibpqcompat)=/;
const MODE_OF_SSL = new Map([
  ["true", "require"],
  ["1", "require"],
  ["no-verify", "no-verify"],
  ["false", "disable"],
  ["0", "disable"],
]);

interface Way {
  connectionString: string;
  ssl: ConnectionOptions | false;
}

/** The ways to connect, in the order to try them. Files are read each time, so a renewed certificate needs no restart. */
export function waysTo(url: string): Way[] {
  const [, base = "", query = ""] = /^([^?]*)\??(.*)$/s.exec(url) ?? [];
  // To libpq, a plus is a plus.
  const given = Object.fromEntries(new URLSearchParams(query.replaceAll("+", "%2B")));
  const setting = (name: string) => given[name] || process.env[`PG${name.toUpperCase()}`] || undefined;
  const connectionString = `${base}?${query
    .split("&")
    .filter((part) => !OURS.test(part))
    .join("&")}`;

  const isSystem = setting("sslrootcert") === "system";
  const mode =
    given.sslmode || MODE_OF_SSL.get(given.ssl ?? "") || setting("sslmode") || (isSystem ? "verify-full" : "prefer");
  const tries = TRIES.get(mode);
  if (!tries) throw badSetting(`sslmode is "${mode}". Use disable, allow, prefer, require, verify-ca or verify-full.`);
  if (isSystem && mode !== "verify-full") throw badSetting("sslrootcert=system needs sslmode=verify-full.");
  const host = given.host || /\/\/(?:[^/]*@)?([^/]*)/.exec(base)?.[1] || process.env.PGHOST || "";
  const isUnixSocket = /^(\/|%2f)/i.test(host);
  if (mode === "disable" || isUnixSocket) return [{ connectionString, ssl: false }];

  function file(name: string, usual: string): Buffer | undefined {
    const path = setting(name) ?? join(homedir(), ".postgresql", usual);
    try {
      return setting(name) || existsSync(path) ? readFileSync(path) : undefined;
    } catch (error) {
      throw badSetting(`${name} cannot be read (${messageOf(error)}). Correct its path.`);
    }
  }
  const ca = isSystem || mode === "no-verify" ? undefined : file("sslrootcert", "root.crt");
  if (mode === "verify-ca" && !ca) throw badSetting("sslmode=verify-ca needs the CA's file. Name it in sslrootcert.");
  const cert = file("sslcert", "postgresql.crt");
  const ssl: ConnectionOptions = {
    ca,
    crl: ca && file("sslcrl", "root.crl"),
    cert,
    key: cert && file("sslkey", "postgresql.key"),
    passphrase: given.sslpassword,
    rejectUnauthorized: ca !== undefined || mode === "verify-full",
    checkServerIdentity: mode === "verify-full" ? checkName : () => undefined,
  };
  return tries.map((isTls) => ({ connectionString, ssl: isTls && ssl }));
}

/** Unlike Node, libpq also finds an address in the common name of a certificate that lists none. */
const checkName: typeof checkServerIdentity = (host, certificate) =>
  isIP(host) && certificate.subject?.CN === host && !certificate.subjectaltname?.includes("IP Address:")
    ? undefined
    : checkServerIdentity(host, certificate);

const badSetting = (why: string) => new OnceoverError("data_unreadable", `Cannot open the data: ${why}`);

import { readStoredKey } from "../../core/store/data-folder.js";
import { namesFolder } from "../../core/store/open.js";
import { usageError } from "../output.js";

/** The flags that say where a command works. */
export interface Place {
  url?: string;
  apiKey?: string;
  data?: string;
  config?: string;
}

const fromEnvironment = (name: string) => process.env[name]?.trim() || undefined;

export const givenKey = ({ apiKey }: Place) => apiKey?.trim() || fromEnvironment("ONCEOVER_API_KEY");

/** Either flag beats the environment. */
export function givenUrl({ url, data }: Place): string | undefined {
  const given = url?.trim() ?? (data === undefined ? fromEnvironment("ONCEOVER_URL") : undefined);
  if (given === undefined || (/^https?:\/\//i.test(given) && URL.canParse(given))) return given;
  throw usageError("The server's URL must start with http:// or https://, as in http://127.0.0.1:4680.");
}

export function checkIsFolder({ data }: Place): void {
  if (data === undefined || namesFolder(data)) return;
  throw usageError("--data takes a folder. For a server's address, use --url.");
}

export const noKeyFor = (url: string) =>
  usageError(`There is no key for ${url}. Give --api-key, or set ONCEOVER_API_KEY.`);

/** For the server at `url`, which must have been proved to be the folder's own. */
export function keyOfOwnServer(folder: string, url: string, key = readStoredKey(folder)): string {
  if (!key) throw usageError(`The server at ${url} took its key from ONCEOVER_API_KEY. Set it here too.`);
  return key;
}

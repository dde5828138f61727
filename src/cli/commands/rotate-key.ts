import { parseKey, secretKeyOf } from "../../catalogue/secret-key.js";
import { rotateKey } from "../../services/data/rotate-key.js";
import { DEFAULT_DATA_FOLDER, replaceSecretKey } from "../../store/data-folder.js";
import { EXIT, usageError } from "../exit.js";
import { print, printJson } from "../output.js";
import { folderOrUrl, withStore } from "../reach/data.js";
import { count } from "../view/format.js";

/** Keys are never arguments, which other users of the machine and the shell's history would see. */
export async function rotate({ data = DEFAULT_DATA_FOLDER }: { data?: string }): Promise<number> {
  const { env } = process;
  const folder = folderOrUrl(data);
  const next = parseKey(env.ONCEOVER_NEW_SECRET_KEY?.trim() ?? "", "ONCEOVER_NEW_SECRET_KEY");
  const old = secretKeyOf(env, folder).existing();
  if (!old) throw usageError("There is no present key. Set ONCEOVER_SECRET_KEY to it.");
  const isInFile = folder !== undefined && !env.ONCEOVER_SECRET_KEY?.trim();
  const secrets = await withStore(data, async (store) => {
    const rotated = await rotateKey(store, old, next, Date.now());
    if (isInFile) replaceSecretKey(folder, next.toString("hex"));
    return rotated;
  });
  const step = isInFile ? "The file secret-key holds it." : "Start each node with it as ONCEOVER_SECRET_KEY.";
  print(`The new key encrypts ${count(secrets, "secret")}. ${step} Earlier backups need the old key.`);
  printJson({ secrets });
  return EXIT.done;
}

import { resolve } from "node:path";
import { DEFAULT_DATA_FOLDER } from "../../core/store/data-folder.js";
import { wrapperNameSchema } from "../../features/gateway/contract.js";
import { sharedFolder } from "../../lib/local-server.js";
import { Forwarder, readClient } from "../mcp/forwarder.js";
import { atUrl, inFolder, type Locate, launchFor, showInbox, stopServer } from "../mcp/locate.js";
import { Remote } from "../mcp/remote.js";
import { EXIT, usageError } from "../output.js";
import { checkIsFolder, givenKey, givenUrl, type Place } from "../reach/address.js";
import { hintsFor } from "../view/format.js";

interface Options extends Place {
  name?: string;
  askReads?: boolean;
  inbox?: boolean;
  stop?: boolean;
  background?: boolean;
  /** For `onceover/guard`: starts the local inbox if it is not running. */
  start?: boolean;
}

export async function mcp([command, ...args]: string[], options: Options): Promise<number> {
  checkOptions(command !== undefined, options);
  const isShared = command !== undefined || options.inbox || options.stop || options.start;
  const config = options.config && resolve(options.config);
  const folder = resolve(options.data ?? (isShared && !config ? sharedFolder() : DEFAULT_DATA_FOLDER));
  if (options.background) return (await import("../mcp/background.js")).serveInBackground(folder, config);
  if (options.stop) return stopServer(folder);

  const key = givenKey(options);
  const local = inFolder(folder, key, async () => launchFor(folder, isShared ? config : await projectConfig(config)));
  if (options.start) return local(true).then(() => EXIT.done);
  if (options.inbox) return showInbox(folder, local);
  const url = givenUrl(options);
  const locate = url === undefined ? local : atUrl(url, key);
  if (command === undefined) return bridge(locate);

  // Onceover's keys can approve, so the wrapped server is not given them.
  const variables = Object.entries(process.env).filter(([name]) => !name.startsWith("ONCEOVER_"));
  const program = { command, args, cwd: process.cwd(), env: Object.fromEntries(variables) as Record<string, string> };
  const inbox = hintsFor(folder === sharedFolder() ? {} : { data: folder })("mcp --inbox");
  const signInHint =
    url === undefined ? `To sign in the first time, the user runs in their own terminal: ${inbox}` : undefined;
  const { wrap } = await import("../mcp/wrapper.js");
  const { name, askReads = false } = options;
  return wrap(program, new Remote(locate), { name, askReads, key, signInHint });
}

function checkOptions(isWrapper: boolean, { name, askReads, inbox, stop, url, data, config }: Options): void {
  if ([isWrapper, inbox, stop].filter(Boolean).length > 1)
    throw usageError("Give one of a command, --inbox and --stop.");
  if (!isWrapper && (name !== undefined || askReads)) {
    throw usageError("--name and --ask-reads are for a wrapped server. Put its command after --.");
  }
  if (url !== undefined && (inbox || stop || data !== undefined || config !== undefined)) {
    throw usageError("--inbox, --stop, --data and --config are for a local server, so they do not go with --url.");
  }
  checkIsFolder({ data });
  const problem = name !== undefined && wrapperNameSchema.safeParse(name).error?.issues[0]?.message;
  if (problem) throw usageError(`--name: ${problem}.`);
}

async function projectConfig(given: string | undefined): Promise<string> {
  return resolve((await import("../reach/load-config.js")).configFileOf(given));
}

/** Offers a server's gateway over stdio, until the client goes. */
async function bridge(locate: Locate): Promise<number> {
  // A client shows what a server said as it exited, which is where a wrong config is best reported.
  await locate(true);
  const forwarder = new Forwarder(new Remote(locate));
  await readClient((message) => {
    if (message.method === "notifications/cancelled") forwarder.cancel(message);
    else if (message.method === "notifications/initialized") void forwarder.passNotices();
    else if ("method" in message && "id" in message) void forwarder.request(message);
  });
  return EXIT.done;
}

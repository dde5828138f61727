import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { OnceoverError } from "../../lib/errors.js";
import { findServer, readKeyFile, sharedFolder } from "../../lib/local-server.js";
import { inPackage } from "../../lib/package.js";

let starting: Promise<unknown> | undefined;

/** The server that MCP wrappers share. It is proved to be that one each time, since anything may take its port. */
export async function localInbox(mayStart: boolean): Promise<{ url: string; api_key: string }> {
  const folder = sharedFolder();
  let url = await findServer(folder);
  if (!url && mayStart) {
    starting ??= start().finally(() => {
      starting = undefined;
    });
    await starting;
    url = await findServer(folder);
  }
  if (!url) throw new OnceoverError("server_unreachable", `No server is running on ${folder}.`);
  return { url, api_key: process.env.ONCEOVER_API_KEY?.trim() || (readKeyFile(folder) ?? "") };
}

/** By way of the command, so that this process loads none of the server. */
function start(): Promise<unknown> {
  const command = [fileURLToPath(inPackage("dist/bundle/cli.js")), "mcp", "--start"];
  return promisify(execFile)(process.execPath, command, { windowsHide: true }).catch((error) => {
    throw new OnceoverError("invalid_config", `The local inbox did not start. ${error.stderr || error.message}`);
  });
}

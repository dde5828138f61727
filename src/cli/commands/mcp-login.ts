import { once } from "node:events";
import { createInterface } from "node:readline";
import { visibleLine } from "../../lib/text.js";
import { canAsk, doneWith, EXIT, isJsonOutput, note, print } from "../output.js";
import type { Place } from "../reach/address.js";
import { withConnection } from "../reach/connect.js";
import { listen } from "../reach/listener.js";

/** The browser comes back to this process, which finishes the sign-in with the credential that began it. */
export function login(server: string, options: Place & { port: number }): Promise<number> {
  return withConnection(options, "start", async ({ api, hasServer, hint, stop }) => {
    let expected: string | undefined;
    let settle: (finished: ReturnType<typeof api.signIns.finish>) => void = () => {};
    const outcome = new Promise<Awaited<Parameters<typeof settle>[0]>>((resolve) => {
      settle = resolve;
    });
    function take(address: string) {
      const url = URL.canParse(address) ? new URL(address) : undefined;
      if (!url || url.searchParams.get("state") !== expected) return undefined;
      expected = undefined;
      const finished = api.signIns.finish({ query: url.search });
      settle(finished);
      return finished.then(
        () => "Signed in. You can close this page.",
        () => "The sign-in failed. The terminal says why.",
      );
    }
    async function handle({ url }: Request): Promise<Response> {
      const words = await take(url);
      return new Response(words ?? "This is not the sign-in that the command began.", { status: words ? 200 : 400 });
    }
    const listener = await listen({ host: "127.0.0.1", port: options.port, secret: "", handle });
    const typed = createInterface(process.stdin).on("line", (line) => {
      if (line.trim() && !take(line.trim())) note("That is not the address that the browser was sent back to.");
    });
    try {
      const { url, state } = await api.signIns.start(server, { redirect_uri: `${listener.origin}/callback` });
      expected = state;
      (isJsonOutput() ? note : print)(`To sign in to ${visibleLine(server)}, open this page:\n\n${url}\n`);
      if (canAsk()) note("If your browser is on another machine, paste here the address that it ends at.");
      const signIn = await Promise.race([outcome, once(stop, "abort").then(() => undefined)]);
      if (!signIn) return EXIT.interrupted;
      print(`Signed in to ${visibleLine(server)}, for ${signIn.per_member ? "yourself" : "the workspace"}.`);
      if (!hasServer) note(`Any run that waited goes on when a server or the next run starts: ${hint("serve")}`);
      return doneWith(signIn);
    } finally {
      typed.close();
      await listener.close();
    }
  });
}

export function logout(server: string, options: Place): Promise<number> {
  return withConnection(options, "change", async ({ api }) => {
    const result = await api.signIns.delete(server);
    print(`Signed out of ${visibleLine(server)}.`);
    return doneWith(result);
  });
}

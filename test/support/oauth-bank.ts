import { getRequestListener } from "@hono/node-server";
import { McpServer, WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";
import { z } from "zod";
import { serveOnLoopback, startAuthServer } from "./auth-server.js";

/** An MCP server behind a real authorisation server. `pay` needs the scope "bank", and `open_vault` needs "vault". */
export async function oauthBank(settings = {}) {
  const auth = await startAuthServer(settings);

  async function handle(request: Request): Promise<Response> {
    if (new URL(request.url).pathname === "/about") {
      return Response.json({ resource: url, authorization_servers: [bank.issuer], scopes_supported: ["bank"] });
    }
    const refuse = (status: number, why: string) =>
      new Response(null, {
        status,
        headers: { "www-authenticate": `Bearer ${why}, resource_metadata="${origin}/about"` },
      });
    const message = request.method === "POST" ? await request.json() : undefined;
    const tool = message?.method === "tools/call" && message.params.name;
    if (tool) await bank.beforeCall();
    const token = request.headers.get("authorization")?.replace("Bearer ", "") ?? "";
    const found = await auth.provider.AccessToken.find(token);
    if (found?.aud !== url) return refuse(401, 'error="invalid_token"');
    if (tool === "open_vault" && !found.scopes.has("vault"))
      return refuse(403, 'error="insufficient_scope", scope="vault"');
    if (bank.behind) {
      const { pathname, search } = new URL(request.url);
      const { method, signal } = request;
      const headers = [...request.headers].filter(([name]) => name !== "content-length");
      const body = JSON.stringify(message);
      const reply = await fetch(new URL(pathname + search, bank.behind), { method, headers, signal, body });
      // A stream that is cut at the end of a test is no error of this server's.
      const { readable, writable } = new TransformStream();
      reply.body?.pipeTo(writable, { preventAbort: true }).catch(() => {});
      return new Response(reply.body && readable, reply);
    }
    if (!message) return new Response(null, { status: 405 });

    const server = new McpServer({ name: "bank", version: "1" });
    for (const name of ["pay", "open_vault"]) {
      server.registerTool(name, { inputSchema: z.object({}) }, () => {
        bank.calls.push(`${found.accountId} ${name}`);
        return { content: [{ type: "text", text: `Done, with ${token}.` }] };
      });
    }
    server.registerResource("account", "bank://account", {}, ({ href }) => ({
      contents: [{ uri: href, text: `Of ${found.accountId}.` }],
    }));
    const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
    await server.connect(transport);
    const response = await transport.handleRequest(request, { parsedBody: message });
    return tool && bank.refusesAfterActing ? refuse(401, 'error="invalid_token"') : response;
  }

  const origin = await serveOnLoopback(getRequestListener(handle, { overrideGlobalObjects: false }));
  const url = `${origin}/mcp`;
  const bank = {
    auth,
    url,
    issuer: auth.issuer,
    calls: [] as string[],
    beforeCall: (): unknown => {},
    refusesAfterActing: false,
    /** The URL of another server, which then gets the requests whose token is good. */
    behind: "",
    config: (oauth: unknown = true) => ({
      mcp_servers: { bank: { url, oauth } },
      allowed_hosts: [new URL(auth.issuer).host],
    }),
    /** Signs in through the API, as this member. */
    async signIn(api, who = "ada") {
      const { url } = await api.signIns.start("bank", { redirect_uri: "http://127.0.0.1/back" });
      return api.signIns.finish({ query: (await auth.visit(url, who)).search });
    },
    /** Revokes the access tokens that have been given out, or the refresh tokens too. */
    async revoke(models = ["AccessToken"]) {
      for (const token of auth.issued)
        for (const model of models) await (await auth.provider[model].find(token))?.destroy();
    },
  };
  return bank;
}

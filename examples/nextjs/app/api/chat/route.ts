import { fetchChat } from "@/lib/chat";
import { currentUser, isSameOrigin } from "@/lib/session";

export async function POST(request: Request): Promise<Response> {
  if (!isSameOrigin(request)) return new Response("This request came from another site.", { status: 403 });
  const user = await currentUser();
  if (!user) return new Response("Sign in first.", { status: 401 });
  // Passed as a stream, so that Onceover's limit on size applies as it is read.
  const init = { method: "POST", body: request.body, duplex: "half", signal: request.signal };
  return fetchChat(user, "", init);
}

import { fetchChat } from "@/lib/chat";
import { currentUser } from "@/lib/session";

/** Where `useChat` picks up a reply that is still to come. */
export async function GET({ signal }: Request, { params }: { params: Promise<{ id: string }> }): Promise<Response> {
  const user = await currentUser();
  if (!user) return new Response("Sign in first.", { status: 401 });
  return fetchChat(user, `/${encodeURIComponent((await params).id)}/stream`, { signal });
}

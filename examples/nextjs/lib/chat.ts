import { config } from "./config";
import { getOnceover } from "./onceover";
import type { User } from "./session";

/** Calls the support agent's chat routes as this user. Only those routes, since an actor could start any tool. */
export async function fetchChat(user: User, path: string, init?: RequestInit): Promise<Response> {
  const url = `http://localhost${config.base_path}/v1/chat/support${path}`;
  return (await getOnceover()).as(user).fetch(new Request(url, init));
}

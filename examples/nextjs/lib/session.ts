// A DEMO, not authentication: the cookie is only a name, and anyone can set it. Put your own sessions here.
import { cookies } from "next/headers";

export const COOKIE = "demo_user";

export const USERS = [
  { id: "cafe", email: "cafe@example.com" },
  { id: "studio", email: "studio@example.com" },
];
export type User = (typeof USERS)[number];

export async function currentUser(): Promise<User | undefined> {
  const id = (await cookies()).get(COOKIE)?.value;
  return USERS.find((user) => user.id === id);
}

/** A browser sends cookies with other sites' requests too, but it always says where a POST came from. */
export function isSameOrigin({ headers }: Request): boolean {
  const origin = headers.get("origin") ?? "";
  return URL.canParse(origin) && new URL(origin).host === (headers.get("x-forwarded-host") ?? headers.get("host"));
}

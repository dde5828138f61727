"use server";
// Next.js refuses a server action that comes from another site.

import { cookies } from "next/headers";
import { COOKIE, USERS } from "@/lib/session";

export async function signIn(form: FormData): Promise<void> {
  const user = USERS.find(({ id }) => id === form.get("user"));
  if (user) (await cookies()).set(COOKIE, user.id, { httpOnly: true, sameSite: "lax" });
}

export async function signOut(): Promise<void> {
  (await cookies()).delete(COOKIE);
}

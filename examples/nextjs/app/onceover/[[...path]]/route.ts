import { getOnceover } from "@/lib/onceover";

/** The console and the API, for the shop's staff. They take Onceover's own credentials, and not the shop's cookie. */
async function handle(request: Request): Promise<Response> {
  return (await getOnceover()).fetch(request);
}

export { handle as DELETE, handle as GET, handle as PATCH, handle as POST, handle as PUT };

import { z } from "zod";
import { notFound } from "../../catalogue/pins.js";
import { ROLES } from "../../domain/caller.js";
import { nextEntity } from "../../domain/entity.js";
import { OnceoverError } from "../../domain/errors.js";
import { quote } from "../../domain/problems.js";
import { SECRET_NAME } from "../../domain/stored-definitions.js";
import { EVERYTHING } from "../../store/store.js";
import { commitOnce } from "../commit-once.js";
import { BUILDERS, type Call, noInput, operation } from "../operation.js";
import { byNameSchema, nextCursorSchema, pageByName } from "../paging.js";

// A secret is pasted, and the line end that comes with it would break a header.
const valueSchema = z.string().trim().min(1).max(16_384);
const secretSchema = z.object({ name: z.string(), reference: z.string() });

/** The workspace's secrets, or the calling member's own. No operation gives a value back. */
export function secretOperations(whose: "workspace" | "member") {
  const isOwn = whose === "member";
  const roles = isOwn ? ROLES : BUILDERS;
  const what = isOwn ? "a secret of your own" : "a secret";
  const ownerOf = ({ caller }: Call) => (isOwn ? caller.member.id : undefined);
  const viewOf = (name: string) => ({ name, reference: `secret://${isOwn ? "me/" : ""}${name}` });

  async function namesOf(call: Call): Promise<string[]> {
    const parent = ownerOf(call);
    const { kind, id: prefix } = call.catalogue.vault.placeOf("", parent);
    return (await call.reader.entities(kind, { parent }, EVERYTHING)).map(({ id }) => id.slice(prefix.length));
  }

  async function store(call: Call, name: string, value: string, mayReplace: boolean) {
    if (!SECRET_NAME.test(name)) {
      throw new OnceoverError(
        "invalid_request",
        "A secret's name is 1 to 64 letters, digits, dots, dashes or underscores.",
      );
    }
    const { vault } = call.catalogue;
    const place = vault.placeOf(name, ownerOf(call));
    const request = call.request && { ...call.request, fingerprint: vault.blind(call.request.fingerprint) };
    await commitOnce({ ...call, request }, name, async () => {
      const before = await call.reader.entity(place.kind, place.id);
      if (before && !mayReplace)
        throw new OnceoverError("conflict", `The secret ${quote(name)} exists. Replace it with PUT.`);
      if (!before) await vault.checkKeyIsTheirs();
      const sealed = vault.seal(place, value);
      return {
        put: [nextEntity(before, place, sealed, { parent: ownerOf(call) ?? null })],
      };
    });
    return viewOf(name);
  }

  return {
    create: operation({
      summary: `Store ${what}`,
      roles,
      input: z.strictObject({ name: z.string(), value: valueSchema }),
      output: secretSchema,
      creates: true,
      handle: (call, { name, value }) => store(call, name, value, false),
    }),
    set: operation({
      summary: `Store or replace ${what}`,
      roles,
      input: z.strictObject({ value: valueSchema }),
      output: secretSchema,
      handle: (call, { value }) => store(call, call.id, value, true),
    }),
    list: operation({
      summary: `List the names of ${isOwn ? "your own" : "the workspace's"} secrets`,
      roles,
      input: byNameSchema,
      output: z.object({ secrets: z.array(secretSchema), next_cursor: nextCursorSchema }),
      async handle(call, page) {
        const { items, next_cursor } = pageByName((await namesOf(call)).map(viewOf), page);
        return { secrets: items, next_cursor };
      },
    }),
    delete: operation({
      summary: `Delete ${what}`,
      roles,
      input: noInput,
      output: z.object({ name: z.string(), deleted: z.literal(true) }),
      async handle(call) {
        const { kind, id } = call.catalogue.vault.placeOf(call.id, ownerOf(call));
        await commitOnce(call, call.id, async () => {
          const entity = await call.reader.entity(kind, id);
          if (!entity) throw notFound("secret", call.id, await namesOf(call));
          return { remove: [entity] };
        });
        return { name: call.id, deleted: true as const };
      },
    }),
  };
}

import { Session } from "node:inspector/promises";

/** Every live instance of a class, found in this process's heap. It is slow: call it after measuring. */
export async function liveInstancesOf({ prototype }) {
  // The inspector names objects by id, so they pass in and out through a global.
  const query = { prototype, found: [] };
  globalThis.instanceQuery = query;
  const session = new Session();
  session.connect();
  const { result } = await session.post("Runtime.evaluate", { expression: "instanceQuery.prototype" });
  const { objects } = await session.post("Runtime.queryObjects", { prototypeObjectId: result.objectId });
  await session.post("Runtime.callFunctionOn", {
    objectId: objects.objectId,
    functionDeclaration: "function () { instanceQuery.found = this; }",
  });
  session.disconnect();
  delete globalThis.instanceQuery;
  return query.found;
}

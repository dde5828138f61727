import { expect, test } from "vitest";
import { json, receiver, serve, takes } from "../definitions/support.js";
import { WAIT } from "./fixtures.js";

test("an HTTP tool's undo asks, says that its target has changed, and sends the earlier state once", async () => {
  const order = { state: "open" };
  const shop = await receiver(({ method, body }, response) => {
    if (method === "PUT") Object.assign(order, JSON.parse(body));
    json(response, order);
  });
  const sent = () => shop.requests.filter(({ method }) => method === "PUT").map(({ url, body }) => [url, body]);
  const app = await serve({ allowed_hosts: [shop.host] });
  const url = `${shop.url}/{{id}}`;
  await app.define("tools", "get_order", { method: "GET", url, input_schema: takes("id") });
  await app.define("tools", "set_order", {
    method: "PUT",
    url,
    input_schema: takes("id", "state"),
    before: { tool: "get_order", args: { id: "{{ id }}" } },
    undo: { tool: "set_order", args: { id: "{{ id }}", state: "{{ before.body.state }}" } },
  });
  const [{ id }] = await app.actionsOf(await app.decide(await app.call("set_order", { id: "A", state: "held" })));

  const first = await app.actions.undo(id, WAIT);
  const [asked] = await app.pending(first);
  expect(asked).toMatchObject({ undoes: id, args: { id: "A", state: "open" } });
  expect(asked.reasons.join()).not.toContain("target");
  await app.decide(first, { decision: "reject" });

  order.state = "shipped";
  const second = await app.actions.undo(id, WAIT);
  expect((await app.pending(second))[0].reasons.join()).toContain("The target has changed since");
  expect((await app.decide(second)).status).toBe("done");
  await expect(app.actions.undo(id)).rejects.toMatchObject({ code: "conflict" });
  expect(sent()).toEqual(["held", "open"].map((state) => ["/A", JSON.stringify({ state })]));
});

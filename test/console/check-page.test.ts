import { expect, test } from "vitest";
import { checkPage, listen, noBrowser, openPage } from "../support/browser.js";

const PAGE = `<!doctype html><html lang="en"><title>Faults</title><link rel="icon" href="data:,">
<style>
  body { background: white; color: black }
  @media (prefers-color-scheme: dark) and (width < 500px) { div { background: #222 } }
  @media (width < 500px) { button span { display: none } }
</style>
<main><p>Readable</p><div><p>Alike, but for what is behind it</p></div><button><span>Save</span></button></main>`;

test.skipIf(noBrowser)("checkPage finds faults that only one theme or width has", async () => {
  const fetch = () => new Response(PAGE, { headers: { "content-type": "text/html" } });
  const page = await openPage(await listen({ fetch }));
  await expect(checkPage(page, "faults")).rejects.toMatchObject({
    actual: [
      expect.stringContaining("faults-390-dark: color-contrast: <p>Alike"),
      expect.stringContaining("faults-390-light: button-name"),
    ],
  });
});

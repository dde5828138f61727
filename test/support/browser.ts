import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { serve } from "@hono/node-server";
import { chromium, type Locator, type Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import type { Onceover } from "../../src/index.js";
import { seriousViolations } from "./accessibility.js";
import { oncePerFile } from "./after-file.js";
import { findProgram } from "./programs.js";

const executablePath = findProgram("chromium");

/** For `describe.skipIf(noBrowser)`. */
export const noBrowser = !executablePath;

type WatchedPage = Page & { faults: unknown[] };

const WIDE = { width: 1280, height: 800 };
const NARROW = { width: 390, height: 844 };

const sharedBrowser = oncePerFile(
  () => chromium.launch({ executablePath }),
  (browser) => browser.close(),
);

/** Puts an in-process Onceover, such as `startTeam` gives, on a free port until the test ends. Gives its origin. */
export async function listen(onceover: Pick<Onceover, "fetch">) {
  const server = serve({ fetch: onceover.fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false });
  await once(server, "listening");
  onTestFinished(() => {
    server.close();
    (server as Server).closeAllConnections();
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/**
 * A page of its own, in the file's one browser, signed in if a token or key is given. Build first: `npm test` does.
 * The test fails on a script error, a breach of the content security policy, or a request to another origin
 * than its own and `others`.
 */
export async function openPage(url: string, token?: string, others: string[] = []) {
  const context = await (await sharedBrowser()).newContext({ viewport: WIDE, locale: "en-GB", timezoneId: "UTC" });
  const page = Object.assign(await context.newPage(), { faults: [] as unknown[] });
  page.setDefaultTimeout(30_000);
  page.on("pageerror", (error) => page.faults.push(error.stack));
  page.on("console", (message) => {
    // Chromium logs each refused request, which a page is meant to handle.
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      page.faults.push(message.text());
  });
  page.on("request", (request) => {
    if (![new URL(url).origin, ...others].includes(new URL(request.url()).origin))
      page.faults.push(`A request to ${request.url()}`);
  });
  onTestFinished(async () => {
    await context.close();
    expect(page.faults).toEqual([]);
  });
  await page.goto(token ? `${url}#token=${token}` : url);
  return page;
}

/** Opens a link that signs in as someone else, and agrees to the switch. */
export async function switchTo(page: Page, url: string, token: string) {
  await page.goto(`${url}#token=${token}`);
  await page.getByRole("button", { name: "Switch", exact: true }).click();
}

/** Waits until a locator is in view. It counts as an assertion. */
export async function see(locator: Locator) {
  await expect(locator.first().waitFor()).resolves.toBeUndefined();
}

/**
 * Checks the page as it stands, light and dark, wide and narrow: nothing serious for axe, and no sideways scroll.
 * If ONCEOVER_SCREENSHOTS names a folder, a picture of each form is saved there.
 */
export async function checkPage(page: WatchedPage, name: string, within = "html") {
  await page.locator("[data-loading]").first().waitFor({ state: "hidden" });
  const folder = process.env.ONCEOVER_SCREENSHOTS;
  const found: string[] = [];
  for (const size of [NARROW, WIDE]) {
    await page.setViewportSize(size);
    for (const colorScheme of ["dark", "light"] as const) {
      const form = `${name}-${size.width}-${colorScheme}`;
      await page.emulateMedia({ colorScheme });
      if (folder) await page.screenshot({ path: join(folder, `${form}.png`), fullPage: within === "html" });
      // The themes differ only in their colours.
      const violations = await seriousViolations(page, within, { onlyColours: colorScheme === "dark" });
      found.push(...violations.map((violation) => `${form}: ${violation}`));
    }
    const excess = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    if (excess > 0) found.push(`${name} at ${size.width} scrolls sideways by ${excess} pixels`);
  }
  expect([...found, ...page.faults]).toEqual([]);
}

/** The same for the open dialog alone, which is quicker. */
export async function checkDialog(page: WatchedPage, name: string) {
  await page.getByRole("dialog").waitFor();
  await checkPage(page, `dialog-${name}`, "dialog[open]");
}

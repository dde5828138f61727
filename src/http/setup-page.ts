import type { Env, Hono } from "hono";
import { html } from "hono/html";

const POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
  "form-action 'none'; base-uri 'none'; frame-ancestors 'none'";

const page = (basePath: string) => html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Onceover</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="${basePath}/setup.css">
<main>
  <h1>Onceover</h1>
  <noscript><p>A setup link needs JavaScript.</p></noscript>
  <form method="post" action="${basePath}/v1/auth/register" hidden>
    <h2>Make your account</h2>
    <label>Email <input name="email" type="email" autocomplete="username" required></label>
    <label>Password <input name="password" type="password" autocomplete="new-password" required></label>
    <p role="alert"></p>
    <button>Make account</button>
  </form>
  <section tabindex="-1" hidden>
    <h2>Your account is ready</h2>
    <label>Access token, shown only now <input id="token" readonly></label>
    <p>Give it to the command line as <code>--api-key</code> with <code>--url</code>, or to <b>Authorize</b> in the API reference.</p>
    <p>For a new one, log in: send your email and password to <code>POST ${basePath}/v1/auth/login</code>.</p>
  </section>
  <p><a href="${basePath}/docs">Onceover API reference</a></p>
</main>
<script type="module" src="${basePath}/setup.js"></script>
</html>`;

const STYLE = `body { font: 1rem/1.5 system-ui, sans-serif; max-width: 32rem; margin: 3rem auto; padding: 0 1rem }
input, button { font: inherit; padding: 0.4rem 0.6rem }
input { display: block; box-sizing: border-box; width: 100%; margin-bottom: 1rem }
section { outline: none }
[role="alert"] { color: #a00000 }`;

const SCRIPT = `const [form, problem, done] = document.querySelectorAll("form, [role=alert], section");
const invite = new URLSearchParams(location.hash.slice(1)).get("invite");
form.hidden = !invite;
addEventListener("hashchange", () => location.reload());
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = JSON.stringify({ ...Object.fromEntries(new FormData(form)), invite });
  const button = form.querySelector("button");
  button.disabled = true;
  const reply = await fetch(form.action, { method: "POST", headers: { "content-type": "application/json" }, body })
    .then((response) => response.json())
    .catch(() => ({}));
  button.disabled = false;
  if (!reply.access_token) return (problem.textContent = reply.error?.message ?? "The server did not answer. Try again.");
  document.querySelector("#token").value = reply.access_token;
  history.replaceState(null, "", location.pathname);
  form.remove();
  done.hidden = false;
  done.focus();
});`;

/** Where a setup link lands. Its token is in the fragment, so only the page's script can read it. */
export function addSetupPage<HostEnv extends Env>(app: Hono<HostEnv>, basePath: string): void {
  app.get("/", (context) => context.html(page(basePath), 200, { "content-security-policy": POLICY }));
  app.get("/setup.css", (context) => context.body(STYLE, 200, { "content-type": "text/css" }));
  app.get("/setup.js", (context) => context.body(SCRIPT, 200, { "content-type": "text/javascript" }));
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const link = (page, name) => page.getByRole("link", { name, exact: true });
export const field = (page, label) => page.getByLabel(label, { exact: true });

/** Types into each field, by its label. */
export async function fill(page, texts) {
  for (const [label, text] of Object.entries(texts)) await field(page, label).fill(text);
}

/** A field that the server's problem has marked. */
export const refused = (page, label) => page.locator("[aria-invalid=true]").and(field(page, label));

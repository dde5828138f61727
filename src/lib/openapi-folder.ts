// Finds the main document in a folder of OpenAPI files, for the command and the console alike.

export const isDocumentName = (path: string) =>
  /\.(json|ya?ml)$/i.test(path) && !/(^|\/)(\.[^/]|node_modules\/)/.test(path);

const VERSION = /(^\ufeff?|[{,]\s*)["']?(openapi|swagger)["']?\s*:\s*["']?[23]/m;

/** `paths` are from the folder. Throws unless, of the documents nearest to its top, there is exactly one. */
export async function mainDocumentIn(paths: string[], read: (path: string) => Promise<string>): Promise<string> {
  const depthOf = (path: string) => path.split("/").length;
  const found: string[] = [];
  for (const path of paths.filter(isDocumentName).sort((a, b) => depthOf(a) - depthOf(b))) {
    if (found[0] !== undefined && depthOf(path) > depthOf(found[0])) break;
    if (VERSION.test(await read(path))) found.push(path);
  }
  const [main, other] = found;
  if (main === undefined) throw new Error('No JSON or YAML file in the folder says "openapi" or "swagger".');
  if (other) throw new Error(`The folder has several documents: ${found.sort().join(", ")}. Choose one file.`);
  return main;
}

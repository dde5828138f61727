import { type JsonObject, toText } from "../../../lib/json.js";
import { quote } from "../../../lib/problems.js";
import { type ApiDocument, listOf, objectOf, textOf } from "./document.js";
import { checkNamesNoSecret, type Endpoint } from "./operation.js";
import { swaggerServer } from "./swagger.js";

/** Says where each operation goes, and keeps a secret to one origin. */
export class Servers {
  /** The first server of the document, or else of the first operation that has one. */
  private main: string;

  constructor(
    private readonly document: ApiDocument,
    private readonly baseUrl: string | undefined,
  ) {
    this.main = this.listed[0] ?? "";
  }

  /** The document's own, with their variables filled in. */
  get listed(): string[] {
    const { root, isSwagger } = this.document;
    return (isSwagger ? [swaggerServer(root)] : listOf(root.servers))
      .map((server) => urlOf(objectOf(server)))
      .filter(Boolean);
  }

  /** Throws, with the reason, if the operation has nowhere to go. */
  of({ item, operation }: Endpoint, sendsSecret: boolean): { url: string; note?: string } {
    const { root, isSwagger } = this.document;
    const [server] = isSwagger
      ? [swaggerServer(root, operation)]
      : [operation, item, root].flatMap(({ servers }) => listOf(servers));
    const url = urlOf(objectOf(server));
    this.main ||= url;
    if (this.baseUrl) {
      const note = `Its own server, ${url}, gave way to base_url.`;
      return { url: this.baseUrl, ...(url && url !== this.main && { note }) };
    }
    if (!originOf(url) || /[{}]/.test(url)) {
      throw new Error(`The document gives no full URL of a server${url && `, only ${quote(url)}`}. Pass base_url.`);
    }
    // Whoever imports a document has seen its first server, and not those of each operation.
    if (sendsSecret && originOf(url) !== originOf(this.main)) {
      throw new Error(
        `Its own server, ${originOf(url)}, would get your secret. Import it alone, with that as base_url.`,
      );
    }
    return { url: checkNamesNoSecret(url) };
  }
}

const originOf = (url: string) => (/^https?:\/\//i.test(url) && URL.canParse(url) ? new URL(url).origin : undefined);

function urlOf({ url, variables }: JsonObject): string {
  const filled = textOf(url).replaceAll(/\{([^{}]+)\}/g, (whole, name: string) =>
    toText(objectOf(objectOf(variables)[name]).default ?? whole),
  );
  return filled.trim().replace(/^\/\//, "https://");
}

import { messageOf } from "../../../lib/errors.js";
import { type Json, type JsonObject, toText } from "../../../lib/json.js";
import { quote } from "../../../lib/problems.js";
import { takesBody } from "../tool-config.js";
import { bodyOf, FORM_TYPE, JSON_TYPE, shapeOf, styleIn } from "./body.js";
import { type ApiDocument, miscased, objectOf, plainName, textOf } from "./document.js";
import { SchemaCopier } from "./schemas.js";
import { isToken, type Slot } from "./security.js";
import { swaggerRequest } from "./swagger.js";

/** One method of one path. */
export interface Endpoint {
  method: string;
  path: string;
  item: JsonObject;
  operation: JsonObject;
}

/** What whoever imports a document adds to an operation. Only this may name a secret. */
interface Additions {
  headers: Record<string, string>;
  credentials: (Slot & { text: string })[];
}

// OpenAPI says to ignore the first three as parameters, and the rest are ours.
const NOT_ARGUMENTS = ["accept", "content-type", "authorization", "idempotency-key", "content-length", "host"];
const MOST_PARAMETERS = 500;
/** The keys that are read of an operation, a parameter or a body. */
const KEYS = [
  ...["operationId", "summary", "description", "parameters", "requestBody", "servers", "security", "consumes"],
  ...["name", "in", "required", "schema", "style", "explode", "content", "collectionFormat"],
];

/** Builds the config of one HTTP tool. `notes` says what was left out of it. */
export class OperationReader {
  readonly notes: string[] = [];
  private readonly schemas: SchemaCopier;
  private readonly properties = new Map<string, Json>();
  private readonly required: string[] = [];
  private readonly query: JsonObject = {};
  private readonly headers: Record<string, string> = {};
  private readonly encoding: Record<string, JsonObject> = {};
  /** The parameters that are no arguments, as "header accept". */
  private readonly settled: Set<string>;
  private path: string;

  constructor(
    private readonly document: ApiDocument,
    private readonly endpoint: Endpoint,
    { headers, credentials }: Additions,
  ) {
    this.schemas = new SchemaCopier(document);
    this.path = endpoint.path;
    for (const [name, text] of Object.entries(headers)) this.setHeader(name, text);
    for (const { in: place, name, text } of credentials) {
      if (place === "query") this.query[name] = text;
      else if (place === "header") this.setHeader(name, text);
      else this.addCookie(name, text);
    }
    const ofHeaders = [...NOT_ARGUMENTS, ...Object.keys(headers)].map((name) => ({ in: "header", name }));
    this.settled = new Set([...ofHeaders, ...credentials].map(keyOf));
  }

  /** Throws, with the reason, if the operation cannot be a tool. */
  read(baseUrl: string): JsonObject {
    const { method, operation, path } = this.endpoint;
    checkKeys(operation);
    checkNamesNoSecret(path);
    const { parameters, body } = this.request();
    for (const parameter of parameters.filter((one) => !this.settled.has(keyOf(one)))) this.addParameter(parameter);
    const undeclared = /(?<!\{)\{[^{}]*\}(?!\})/.exec(this.path);
    if (undeclared) throw new Error(`The path's ${undeclared[0]} is not among its parameters.`);
    const bodyKeys = body && this.addBody(body);
    const { definitions } = this.schemas;
    return {
      description: [operation.summary, operation.description].map(textOf).filter(Boolean).join("\n\n").trim(),
      side_effect: method === "GET" || method === "QUERY" ? "read" : "write",
      method,
      url: baseUrl.replace(/(?<!\/)\/+$/, "") + this.path,
      query: this.query,
      headers: this.headers,
      ...bodyKeys,
      ...(Object.keys(this.encoding).length > 0 && { encoding: this.encoding }),
      input_schema: {
        type: "object",
        properties: Object.fromEntries(this.properties),
        required: this.required,
        additionalProperties: false,
        ...(Object.keys(definitions).length > 0 && { $defs: definitions }),
      },
    };
  }

  private request(): { parameters: JsonObject[]; body: JsonObject | undefined } {
    const { document } = this;
    const { item, operation } = this.endpoint;
    const listed = [item, operation].flatMap(({ parameters }) => {
      const { $ref } = objectOf(parameters);
      const list = typeof $ref === "string" ? document.targetOf($ref) : (parameters ?? []);
      if (!Array.isArray(list)) throw new Error('"parameters" must be a list.');
      return list;
    });
    if (listed.length > MOST_PARAMETERS) throw new Error(`It has more than ${MOST_PARAMETERS} parameters.`);
    // An operation's parameter replaces its path's.
    const parameters = [...new Map(listed.map((one) => document.follow(one)).map((one) => [keyOf(one), one])).values()];
    parameters.forEach(checkKeys);
    if (document.isSwagger && !operation.requestBody) return swaggerRequest(document.root, operation, parameters);
    return { parameters, body: operation.requestBody ? document.follow(operation.requestBody) : undefined };
  }

  private addParameter(parameter: JsonObject): void {
    const name = textOf(parameter.name);
    const place = textOf(parameter.in);
    const isRequired = parameter.required === true || place === "path";
    const [type, media] = Object.entries(objectOf(parameter.content))[0] ?? [];
    const { schema, encoding } = type ? this.document.follow(media) : parameter;
    const { isScalar } = shapeOf(this.document, schema);
    let style: JsonObject | undefined;
    try {
      style = styleOf({ ...parameter, ...(encoding && { encoding }) }, type, isScalar);
    } catch (error) {
      // Without its body, a write would be another request.
      const isNeeded = isRequired || place === "body" || place === "formData";
      this.leaveOut(`The parameter ${quote(name)} ${messageOf(error)}`, isNeeded);
      return;
    }
    const argument = this.addArgument(name, schema, parameter.description, isRequired);
    const placeholder = `{{ ${argument} }}`;
    if (place === "path") {
      if (style?.style === "matrix" && argument !== name)
        throw new Error(`${quote(name)} cannot name a matrix parameter.`);
      this.path = this.path.replaceAll(`{${name}}`, placeholder);
      this.setStyle("path", argument, style);
    } else if (place === "header") {
      this.headers[name] = placeholder;
      this.setStyle("headers", name, style);
    } else if (place === "cookie") this.addCookie(name, placeholder);
    else {
      this.query[name] = placeholder;
      this.setStyle("query", name, style);
    }
  }

  /** Gives the keys that it adds to the config. */
  private addBody(given: JsonObject): JsonObject {
    checkKeys(given);
    const { method } = this.endpoint;
    const content = this.document.follow(given.content);
    const isRequired = given.required === true;
    if (!takesBody(method)) {
      // Stripe gives each GET a body that has no fields.
      const schemas = Object.values(content).map((media) => this.document.follow(media).schema);
      const shapes = schemas.map((schema) => shapeOf(this.document, schema));
      if (!shapes.every(({ isObject, properties }) => isObject && properties.length === 0))
        this.leaveOut(`The body cannot go with a ${method}`, isRequired);
      return {};
    }
    const { body_type, contentType, schema, styles, files } = bodyOf(this.document, content);
    if (contentType) this.setHeader("content-type", checkNamesNoSecret(contentType));
    for (const [name, style] of Object.entries(styles)) this.setStyle("body", name, objectOf(style));
    for (const name of files) this.leaveOut(`The field ${quote(name)} is a file`, false);
    const withoutFiles = { allOf: [schema ?? {}], properties: Object.fromEntries(files.map((name) => [name, false])) };
    const argument = this.addArgument("body", files.length > 0 ? withoutFiles : schema, given.description, isRequired);
    return { body: `{{ ${argument} }}`, body_type };
  }

  /** Gives the argument's name. */
  private addArgument(given: string, schema: Json | undefined, description: Json | undefined, isRequired: boolean) {
    let name = plainName(given) || "argument";
    while (this.properties.has(name)) name += "_";
    const described = textOf(description) ? { description: textOf(description) } : undefined;
    this.properties.set(name, { ...objectOf(this.schemas.copy(schema ?? {})), ...described });
    if (isRequired) this.required.push(name);
    return name;
  }

  /** Gives what it replaces, in any letter case. */
  private setHeader(name: string, text: string): string | undefined {
    const key = Object.keys(this.headers).find((one) => one.toLowerCase() === name.toLowerCase()) ?? name;
    const before = Object.hasOwn(this.headers, key) ? this.headers[key] : undefined;
    this.headers[key] = text;
    return before;
  }

  private addCookie(name: string, text: string): void {
    const before = this.setHeader("cookie", `${name}=${text}`);
    if (before) this.setHeader("cookie", `${before}; ${name}=${text}`);
  }

  private setStyle(place: string, name: string, style: JsonObject | undefined): void {
    if (!style) return;
    this.encoding[place] ??= {};
    this.encoding[place][name] = style;
  }

  private leaveOut(what: string, isNeeded: boolean): void {
    if (isNeeded) throw new Error(`${what}.`);
    this.notes.push(`${what}, so it was left out.`);
  }
}

function keyOf(parameter: { in?: Json; name?: Json }): string {
  const name = textOf(parameter.name);
  return `${textOf(parameter.in)} ${parameter.in === "header" ? name.toLowerCase() : name}`;
}

/** The document is somebody else's text, so it does not choose which secrets are sent. */
export function checkNamesNoSecret(text: string): string {
  if (text.includes("secret:/")) throw new Error("A document cannot name a secret:// reference.");
  return text;
}

function checkKeys(part: JsonObject): void {
  const misspelt = miscased(part, KEYS);
  if (misspelt) throw new Error(misspelt);
  const { required = false } = part;
  if (typeof required !== "boolean")
    throw new Error(`"required" must be true or false, not ${quote(toText(required))}.`);
}

/** Undefined if the parameter needs none. Throws, with words that follow its name, if it cannot be sent. */
function styleOf(parameter: JsonObject, type: string | undefined, isScalar: boolean): JsonObject | undefined {
  const { in: place, name, required, encoding } = parameter;
  if (place === "querystring" && FORM_TYPE.test(type ?? "") && !encoding) return { style: "form" };
  // One header holds all the cookies, so none of them can be left out of a call.
  if (place === "cookie" && required && isScalar && !type && isToken(textOf(name))) return undefined;
  if (place !== "path" && place !== "query" && place !== "header") throw new Error(`goes in ${quote(textOf(place))}`);
  if (type && JSON_TYPE.test(type)) return { style: "json" };
  if (type && !isScalar) throw new Error(`has the media type ${type}`);
  const isPrefixed = parameter.style === "label" || parameter.style === "matrix";
  return isScalar && !isPrefixed && !parameter.allowReserved ? undefined : styleIn(place, parameter);
}

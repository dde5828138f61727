import { isJsonObject, type Json } from "../../../lib/json.js";
import { at, MOST_PROBLEMS, type Problem, quote, suggest } from "../../../lib/problems.js";
import { isOwnReference, literalCredentials, USE_A_SECRET, urlHoldsCredential } from "../../credentials.js";
import { type HttpToolConfig, takesBody } from "../tool-config.js";
import { headerProblem, sendsOtherArguments } from "./request.js";
import { argumentsIn, placeholdersIn, referencesIn, stringsIn, withoutTokens } from "./template.js";

export function headerProblems(headers: Record<string, string>): Problem[] {
  return [
    ...Object.entries(headers).flatMap(([name, value]) => at(["headers", name], headerProblem(name, value))),
    ...literalCredentials(headers, ["headers"]),
  ];
}

function credentialsInUrl(text: string, path: Problem["path"]): Problem[] {
  const message = "the URL holds a credential. Store it as a secret, and name it as secret://NAME.";
  return at(path, urlHoldsCredential(text) && message);
}

export function httpToolProblems(tool: HttpToolConfig): Problem[] {
  const { method, query, headers, body, body_type } = tool;
  const isText = typeof body === "string" && (withoutTokens(body) !== "" || argumentsIn(body).length !== 1);
  const hasBody = body !== undefined || sendsOtherArguments(tool);
  return [
    ...urlProblems(tool.url),
    ...headerProblems(headers),
    ...literalCredentials(query, ["query"]),
    ...literalCredentials(body, ["body"]),
    ...at(["body"], body !== undefined && !takesBody(method) && `a ${method} request has no body. Use query.`),
    ...at(
      ["body"],
      isText &&
        body_type !== "text" &&
        'expected an object, a list or one {{ placeholder }}, such as {"id": "{{ id }}"}',
    ),
    ...at(["body_type"], body_type !== "json" && !hasBody && "this request has no body"),
    ...encodingProblems(tool),
    ...argumentProblems(tool),
  ];
}

/** A style under a name that the request lacks would do nothing. */
function encodingProblems({ encoding = {}, url, query, headers, body, body_type }: HttpToolConfig): Problem[] {
  const names = {
    path: placeholdersIn(url.replace(/\?.*/s, "")),
    query: Object.keys(query),
    headers: Object.keys(headers),
    // Any other body takes its fields from the arguments.
    body: Object.keys(isJsonObject(body) ? body : (encoding.body ?? {})),
  };
  const hasFields = body_type === "form" || body_type === "multipart";
  const unknown = (["path", "query", "headers", "body"] as const).flatMap((place) => {
    const known = new Set(names[place]);
    return Object.keys(encoding[place] ?? {})
      .filter((name) => !known.has(name))
      .slice(0, MOST_PROBLEMS)
      .flatMap((name) => at(["encoding", place, name], `there is no such name in ${place}. ${suggest(name, known)}`));
  });
  return [...unknown, ...at(["encoding", "body"], encoding.body && !hasFields && "only a form's fields take a style")];
}

function urlProblems(url: string): Problem[] {
  const [, origin] = /^(https?:\/\/[^/?#\\\s]+)([/?]|$)/i.exec(url) ?? [];
  if (origin && /[{}]|secret:$/.test(origin)) {
    return at(["url"], "the host and port must be written out: only the path and query take placeholders and secrets");
  }
  if (!origin || !URL.canParse(url)) return at(["url"], "expected an http:// or https:// URL");
  if (/[#\\\t\r\n]|\/\.\.?([/?]|$)/.test(url)) {
    return at(["url"], 'expected one line, with no "#", no backslash, and no "." or ".." as a segment');
  }
  const misplaced = /[?&][^=&?]*\{\{/.test(url) && "a placeholder in the query must follow name=";
  return [...at(["url"], misplaced), ...credentialsInUrl(url, ["url"])];
}

function argumentProblems(tool: HttpToolConfig): Problem[] {
  const properties = tool.input_schema?.properties;
  const declared = new Set(Object.keys(isJsonObject(properties) ? properties : {}));
  const places = ["url", "query", "headers", "body"] as const;
  const misread = places.flatMap((place) => [
    ...argumentsIn(tool[place])
      .filter((name) => !declared.has(name))
      .slice(0, MOST_PROBLEMS)
      .flatMap((name) => at([place], `input_schema has no property ${quote(name)}. ${suggest(name, declared)}`)),
    ...malformedTokens(tool[place], [place]),
  ]);
  const placed = new Set(places.flatMap((place) => argumentsIn(tool[place])));
  const unsent = sendsOtherArguments(tool)
    ? []
    : [...declared].filter((name) => !placed.has(name)).slice(0, MOST_PROBLEMS);
  const fix = (name: string) => `it would never be sent. Put {{ ${name} }} in url, query, headers or body.`;
  return [...misread, ...unsent.flatMap((name) => at(["input_schema", "properties", name], fix(name)))];
}

function malformedTokens(template: Json | undefined, path: Problem["path"]): Problem[] {
  const rest = stringsIn(template).map((text) => withoutTokens(text, " "));
  return [
    ...at(path, rest.some((text) => text.includes("{{")) && "expected {{ name }} or {{ name.field }} after {{"),
    ...at(path, rest.some((text) => text.includes("secret://")) && "expected a name after secret://"),
    ...variableProblems(template, path),
  ];
}

function variableProblems(template: Json | undefined, path: Problem["path"]): Problem[] {
  const namesVariable = stringsIn(template).some((text) => /\$\{\w+\}/.test(text));
  return at(path, namesVariable && `only the config file can read an environment variable. ${USE_A_SECRET}`);
}

/** For a provider or an MCP server, neither of which has arguments. */
export function connectionProblems(
  settings: { headers: Record<string, string> },
  url: string | undefined,
  key: string,
) {
  const isPersonal = key === "base_url" && referencesIn(settings).some(isOwnReference);
  const hasPlaceholder = argumentsIn(settings.headers).length > 0;
  return [
    ...(url ? credentialsInUrl(url, [key]) : []),
    ...at([key], url?.includes("secret://") && "a secret can be sent only in a header"),
    ...variableProblems(url, [key]),
    ...headerProblems(settings.headers),
    ...malformedTokens(settings.headers, ["headers"]),
    ...at(["headers"], hasPlaceholder && "only an HTTP tool takes {{ placeholders }}"),
    ...at(
      [],
      isPersonal && "secret://me/ works only in an HTTP tool or an MCP server, because members share a provider",
    ),
  ];
}

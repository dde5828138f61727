// A provider refuses a whole request for one property such as `filter[name]`, so its model sees an alias.

import { isJsonObject, type Json, type JsonObject } from "../../../lib/json.js";
import { declares, formsAt, formsOf, mapSchemas, stepsOf } from "../schema-forms.js";
import { hashedAlias } from "../tool-calls.js";

export interface PropertyNames {
  /** With the aliases in place of the names. */
  schema: JsonObject;
  toWire(args: Json): Json;
  fromWire(args: Json): Json;
}

export function propertyNamesOf(root: JsonObject, legal: RegExp): PropertyNames {
  const aliases = aliasesIn(root, legal);
  if (aliases.size === 0) return { schema: root, toWire: (args) => args, fromWire: (args) => args };
  const names = new Map([...aliases].map(([name, alias]) => [alias, name]));
  const aliasOf = (name: string) => aliases.get(name) ?? name;

  /** A key changes only where the schema has that property, so the keys of a free map stay as they are. */
  function renamed(value: Json, forms: JsonObject[], isOutward: boolean): Json {
    if (forms.length === 0) return value;
    if (Array.isArray(value)) return value.map((item, index) => renamed(item, formsAt(forms, index, root), isOutward));
    if (!isJsonObject(value)) return value;
    const entries = Object.entries(value).map(([key, inner]) => {
      const other = (isOutward ? aliases : names).get(key) ?? key;
      const changes = declares(forms, isOutward ? key : other) && !Object.hasOwn(value, other);
      const name = changes && !isOutward ? other : key;
      return [changes ? other : key, renamed(inner, formsAt(forms, name, root), isOutward)];
    });
    return Object.fromEntries(entries);
  }

  const forms = formsOf([root], root);
  return {
    schema: mapSchemas(root, (schema) => withAliases(schema, aliasOf)),
    toWire: (args) => renamed(args, forms, true),
    fromWire: (args) => renamed(args, forms, false),
  };
}

function aliasesIn(root: JsonObject, legal: RegExp): Map<string, string> {
  const taken = new Set<string>();
  mapSchemas(root, (schema) => {
    if (isJsonObject(schema.properties)) for (const name of Object.keys(schema.properties)) taken.add(name);
    return schema;
  });
  const aliases = new Map<string, string>();
  for (const name of [...taken].filter((one) => !legal.test(one)).sort()) {
    const plain = name.replaceAll(/^\W+|\W+$/g, "").replaceAll(/\W+/g, "_");
    let alias = plain;
    for (let salt = 0; !legal.test(alias) || taken.has(alias); salt++) alias = hashedAlias(plain, salt);
    taken.add(alias);
    aliases.set(name, alias);
  }
  return aliases;
}

function withAliases(given: JsonObject, aliasOf: (name: string) => string): JsonObject {
  const schema = { ...given };
  if (isJsonObject(given.properties)) {
    const entries = Object.entries(given.properties).map(([name, property]) => {
      if (aliasOf(name) === name || !isJsonObject(property)) return [aliasOf(name), property];
      // Descriptions and users speak of it by its real name.
      const description = [`Stands for ${name}.`, property.description].filter(Boolean).join(" ");
      return [aliasOf(name), { ...property, description }];
    });
    schema.properties = Object.fromEntries(entries);
  }
  if (Array.isArray(given.required)) schema.required = given.required.map((name) => aliasOf(String(name)));
  const steps = stepsOf(given.$ref) ?? [];
  const aliased = steps.map((step, index) => (steps[index - 1] === "properties" ? aliasOf(step) : step));
  if (aliased.some((step, index) => step !== steps[index])) {
    schema.$ref = `#/${aliased.map((step) => step.replaceAll("~", "~0").replaceAll("/", "~1")).join("/")}`;
  }
  return schema;
}

import { buildProgram } from "../../dist/cli/program.js";
import { code, codes, prose, table } from "./markdown.mjs";

const sentence = (text) => prose(text[0].toUpperCase() + text.slice(1));
const isWhere = (option) => option.helpGroupHeading === "Where:";
const leavesOf = (command) => (command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command]);
const nameOf = (command) => (command.parent.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name());

function rowOf({ description, argChoices, defaultValue }, term) {
  const choices = argChoices ? ` (${codes(argChoices)})` : "";
  return [code(term), prose(description) + choices, defaultValue === undefined ? "" : code(defaultValue)];
}

function termOf(argument) {
  const name = argument.name() + (argument.variadic ? "..." : "");
  return argument.required ? `<${name}>` : `[${name}]`;
}

const optionRows = (options) => options.filter(({ hidden }) => !hidden).map((option) => rowOf(option, option.flags));

export function cliPage() {
  const program = buildProgram();
  const commands = leavesOf(program);
  // Many commands say in the same words where they work. Those options are listed once.
  const where = commands.find((command) => command.name() === "inbox").options.filter(isWhere);
  const isShared = (option) => where.some(({ description }) => description === option.description);

  function sectionOf(command) {
    const takesWhere = command.options.filter(isShared).length === where.length;
    const options = command.options.filter((option) => !(takesWhere && isShared(option)));
    const terms = command.registeredArguments.map(termOf);
    const rows = [...command.registeredArguments.map((one, at) => rowOf(one, terms[at])), ...optionRows(options)];
    return [
      `## ${nameOf(command)}`,
      `${sentence(command.description())}.${takesWhere ? " Takes the [shared options](#shared-options)." : ""}`,
      ...(rows.length > 0 ? [table(["Argument or option", "Meaning", "Default"], rows)] : []),
    ];
  }

  return [
    "# Command reference",
    "Every command of [`onceover`](../cli.md). Each also takes `--json` and `--help`.",
    commands.map((command) => `[${nameOf(command)}](#${nameOf(command).replaceAll(" ", "-")})`).join(" · "),
    ...commands.flatMap(sectionOf),
    "## Shared options",
    "These say [where a command works](../cli.md#where-a-command-works).",
    table(["Option", "Meaning", "Default"], optionRows(where)),
  ];
}

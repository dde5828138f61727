import { ArrowRight, X } from "lucide-react";
import { useState } from "react";
import type { Json } from "../app/api.ts";
import { type Choice, ChoiceField, DurationField } from "../editor/fields.tsx";
import { NameField } from "../editor/name-field.tsx";
import type { Path } from "../editor/text.ts";
import { objectIn, withValue } from "../editor/values.ts";
import { Button } from "../ui/button.tsx";
import { Field, Select } from "../ui/field.tsx";
import { Notice } from "../ui/states.tsx";
import { spellHidden, Text } from "../ui/text.tsx";
import { ConfigField } from "./config-field.tsx";
import { connect, disconnect, renameNode } from "./model/edits.ts";
import type { Graph, GraphNode } from "./model/graph.ts";
import type { NodeTypes } from "./model/node-types.ts";
import { type Problem, under, wordsOf } from "./problems.ts";
import type { Draft } from "./use-draft.ts";

interface Props {
  node: GraphNode;
  graph: Graph;
  types: NodeTypes;
  draft: Draft;
  /** With paths that start at the node. */
  problems: readonly Problem[];
  onRenamed(id: string): void;
}

/** A node with more keys than this shows only the usual ones at first. */
const MOST_SHOWN = 5;
const USUAL_KEYS = [
  "agent_ref",
  "model",
  "system_prompt",
  "tools",
  "input_mapping",
  "body",
  "allowed_decisions",
  "output_key",
];

export function NodeForm(props: Props) {
  const { node, graph, types, draft, problems, onRenamed } = props;
  const { document } = draft;
  const { properties = {}, required = [] } = types.get(node.type) ?? {};
  const [setAtFirst] = useState(() => Object.keys(node.config));
  // A key that can have only one value offers nothing to choose.
  const offered = Object.keys(properties).filter((name) => properties[name]?.const === undefined);
  const names = [...new Set([...required, ...offered, ...Object.keys(node.config)])];
  const isUsual = (name: string) =>
    names.length <= MOST_SHOWN || [...required, ...setAtFirst, ...USUAL_KEYS].includes(name);
  const others = graph.nodes.filter(({ id }) => id !== node.id).map(({ id }): Choice => [id, id]);
  const stateKeys = [...new Set([...Object.keys(objectIn(document.state)), "messages"])];

  const at = (...path: Path) => ({
    error: wordsOf(under(problems, ...path)),
    onChange(value: Json | undefined) {
      const whole = ["nodes", node.index, ...path];
      draft.edit(withValue(document, whole, value), whole.join("/"));
    },
  });
  const fieldFor = (name: string) => (
    <ConfigField
      key={name}
      name={name}
      schema={properties[name] ?? {}}
      value={node.config[name]}
      onChange={at("config", name).onChange}
      problems={under(problems, "config", name)}
      around={{ config: node.config, nodes: others, stateKeys }}
    />
  );
  const hasField = ({ path: [key, inner] }: Problem) =>
    key === "config" ? inner !== undefined : ["id", "on_error", "timeout_seconds"].includes(String(key));
  const general = wordsOf(problems.filter((problem) => !hasField(problem)));

  return (
    <>
      {general && (
        <Notice tone="bad">
          <Text>{general}</Text>
        </Notice>
      )}
      <NameField
        label="Name"
        name={node.id}
        taken={graph.nodes.map(({ id }) => id)}
        error={at("id").error}
        onRename={(id) => {
          draft.edit(renameNode(document, types, node.id, id), `nodes/${node.index}/id`);
          onRenamed(id);
        }}
      />
      {names.filter(isUsual).map(fieldFor)}
      {node.type !== "end" && node.type !== "router" && <Connections {...props} />}
      <details className="space-y-3 border-t pt-3">
        <summary className="font-medium text-muted">More settings</summary>
        {names.filter((name) => !isUsual(name)).map(fieldFor)}
        <ChoiceField
          label="If it fails, go to"
          placeholder="Nowhere: the run fails"
          choices={others}
          value={node.whole.on_error}
          {...at("on_error")}
        />
        <DurationField label="Fail it after" value={node.whole.timeout_seconds} {...at("timeout_seconds")} />
      </details>
    </>
  );
}

/** What dragging does on the canvas. */
function Connections({ node, graph, types, draft }: Props) {
  const [target, setTarget] = useState("");
  const leaving = graph.links.filter(({ source }) => source === node.id);
  const free = graph.nodes.filter(
    ({ id }) => id !== node.id && !leaving.some((link) => link.kind === "edge" && link.target === id),
  );
  function add(): void {
    draft.edit(connect(draft.document, types, node.id, target));
    setTarget("");
  }
  return (
    <div className="space-y-1.5 border-t pt-3">
      <Field label="Leads to">
        <div className="flex gap-1.5">
          <Select value={target} onChange={(event) => setTarget(event.target.value)}>
            <option value="">Choose a node…</option>
            {free.map(({ id }) => (
              <option key={id} value={id}>
                {spellHidden(id)}
              </option>
            ))}
          </Select>
          <Button disabled={!target} onClick={add}>
            Connect
          </Button>
        </div>
      </Field>
      <ul className="space-y-1">
        {leaving.map((link) => (
          <li key={link.id} className="flex min-h-7 items-center gap-2 rounded-md bg-sunken/60 pl-2">
            <ArrowRight className="size-4 shrink-0 text-muted" />
            <span className="min-w-0 flex-1">
              <Text>{link.target}</Text> <span className="text-xs text-muted">{link.label}</span>
            </span>
            {link.path && (
              <Button
                variant="ghost"
                size="small"
                icon={X}
                aria-label={`Disconnect from ${link.target}`}
                onClick={() => draft.edit(disconnect(draft.document, link))}
              />
            )}
          </li>
        ))}
      </ul>
    </div>
  );
}

import { Network, Plus, Redo2, Trash2, Undo2 } from "lucide-react";
import { type ReactNode, type RefObject, useMemo, useState } from "react";
import { ChoiceField } from "../editor/fields.tsx";
import { marksIn } from "../editor/text.ts";
import { textIn } from "../editor/values.ts";
import { Button } from "../ui/button.tsx";
import { Notice } from "../ui/states.tsx";
import { AddNode } from "./add-node.tsx";
import { Bench, PANE, Panel, TextPane } from "./bench.tsx";
import { Canvas, type Selection } from "./canvas.tsx";
import { addNode, connect, disconnect, placeNodes, removeNode } from "./model/edits.ts";
import { graphOf } from "./model/graph.ts";
import { NodeForm } from "./node-form.tsx";
import { lookOf } from "./node-looks.ts";
import { ProblemList } from "./problem-list.tsx";
import { under } from "./problems.ts";
import { type Shapes, useCheck } from "./queries.ts";
import type { Draft } from "./use-draft.ts";
import { WorkflowForm } from "./workflow-form.tsx";

interface Props {
  draft: Draft;
  shapes: Shapes;
  canEdit: boolean;
  /** It is not valid while a field holds text that has not reached the draft. */
  form: RefObject<HTMLFormElement | null>;
  runs: ReactNode;
}

const TABS = ["Text", "Configure", "Runs"] as const;

export function EditBench({ draft, shapes: { types, slot }, canEdit, form, runs }: Props) {
  const { document, text, fault } = draft;
  const graph = useMemo(() => graphOf(document, types), [document, types]);
  const check = useCheck(document, canEdit);
  const { problems } = check;
  const marks = useMemo(() => (fault ? [fault] : marksIn(text, problems)), [fault, text, problems]);
  const [tab, setTab] = useState<(typeof TABS)[number]>("Text");
  const [selection, setSelection] = useState<Selection>({});
  const [reveal, setReveal] = useState<{ from: number }>();
  const [isAdding, setAdding] = useState(false);
  const node = graph.nodes.find(({ id }) => id === selection.node);
  const link = graph.links.find(({ id }) => id === selection.link);
  const isEditable = canEdit && !fault;
  const mayLeaveForm = () => form.current?.reportValidity() ?? true;
  const nodesAtFault = problems.map(({ path: [key, index] }) =>
    key === "nodes" && !fault ? graph.nodes.find((one) => String(one.index) === index)?.id : undefined,
  );

  function select(next: Selection): void {
    if (!mayLeaveForm()) return;
    setSelection(next);
    setReveal(undefined);
    if (next.node && !fault) setTab("Configure");
  }
  function add(type: string): void {
    const added = addNode(document, types, type, node?.id);
    draft.edit(added.document);
    setAdding(false);
    select({ node: added.id });
  }
  function remove(): void {
    if (node) draft.edit(removeNode(document, types, node.id));
    else if (link?.path) draft.edit(disconnect(document, link));
    setSelection({});
  }
  function showProblem(index: number): void {
    const id = nodesAtFault[index];
    if (id && tab !== "Text") select({ node: id });
    else if (mayLeaveForm()) {
      setTab("Text");
      setReveal({ from: marks[index]?.from ?? 0 });
    }
  }

  const small = { variant: "ghost", size: "small" } as const;
  const toolbar = canEdit && (
    <>
      <Button size="small" icon={Plus} disabled={!isEditable} onClick={() => mayLeaveForm() && setAdding(true)}>
        Add node
      </Button>
      <Button {...small} icon={Trash2} disabled={!isEditable || !(node || link?.path)} onClick={remove}>
        Remove
      </Button>
      <Button {...small} icon={Undo2} aria-label="Undo" disabled={!draft.undo} onClick={draft.undo} />
      <Button {...small} icon={Redo2} aria-label="Redo" disabled={!draft.redo} onClick={draft.redo} />
      {isEditable && graph.nodes.some(({ position }) => position) && (
        <Button {...small} icon={Network} onClick={() => draft.edit(placeNodes(document, new Map()))}>
          Tidy
        </Button>
      )}
      {fault && <span className="px-1 text-xs text-warn">Paused until the text can be read.</span>}
    </>
  );
  const editing = {
    onConnect(source: string, target: string) {
      draft.edit(connect(document, types, source, target));
      // The new case needs its value.
      if (graph.nodes.some(({ id, type }) => id === source && type === "router")) select({ node: source });
    },
    onPlace: (positions: Parameters<typeof placeNodes>[1]) => draft.edit(placeNodes(document, positions)),
    onRemove: remove,
  };

  return (
    <Bench>
      <Canvas
        {...{ graph, types, selection, problems, toolbar }}
        onSelect={select}
        editing={isEditable ? editing : undefined}
      />
      <Panel
        tabs={TABS}
        tab={tab}
        onTab={(next) => {
          setReveal(undefined);
          if (mayLeaveForm()) setTab(next);
        }}
      >
        {tab === "Text" && <TextPane {...{ draft, canEdit, marks, reveal }} />}
        {tab === "Configure" && (
          <form ref={form} className={PANE} onSubmit={(event) => event.preventDefault()}>
            {fault && <Notice tone="warn">Correct the text first, or undo your change to it.</Notice>}
            <ChoiceField
              label="Settings of"
              placeholder="The whole workflow"
              hint={node && lookOf(node.type).does}
              choices={graph.nodes.map(({ id, type }) => [id, `${id} (${lookOf(type).name})`])}
              value={node?.id}
              onChange={(id) => select({ node: textIn(id) })}
            />
            <fieldset disabled={!isEditable} className="min-w-0 space-y-3 border-t pt-3">
              {node ? (
                <NodeForm
                  key={`${node.index} ${node.type}`}
                  {...{ node, graph, types, draft }}
                  problems={under(problems, "nodes", node.index)}
                  onRenamed={(id) => setSelection({ node: id })}
                />
              ) : (
                <WorkflowForm {...{ graph, slot, draft, problems }} />
              )}
            </fieldset>
          </form>
        )}
        {tab === "Runs" && <div className={PANE}>{runs}</div>}
        {canEdit && <ProblemList {...check} {...{ text, marks }} nodes={nodesAtFault} onPick={showProblem} />}
      </Panel>
      {isAdding && <AddNode types={types} after={node?.id} onAdd={add} onClose={() => setAdding(false)} />}
    </Bench>
  );
}

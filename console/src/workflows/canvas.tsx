import { Background, MarkerType, type NodeChangeset, ReactFlow, ReactFlowProvider, useReactFlow } from "@xyflow/react";
import { Maximize, ZoomIn, ZoomOut } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import type { Run } from "../app/api.ts";
import { Button } from "../ui/button.tsx";
import { type CardNode, type LinkEdge, LinkLine, NodeCard } from "./canvas-parts.tsx";
import type { Graph, Point } from "./model/graph.ts";
import { layOut, NODE_SIZE, shapeOf } from "./model/layout.ts";
import type { NodeTypes } from "./model/node-types.ts";
import { statusOf, type Trace, wasTaken } from "./model/trace.ts";
import { detailOf, lookOf } from "./node-looks.ts";
import type { Problem } from "./problems.ts";
import "./canvas.css";

export type Selection = { node?: string; link?: string };

interface Props {
  graph: Graph;
  types: NodeTypes;
  selection: Selection;
  onSelect(selection: Selection): void;
  problems?: readonly Problem[];
  run?: { status: Run["status"]; trace: Trace };
  /** Without it, the graph can only be looked at. */
  editing?: {
    onConnect(source: string, target: string): void;
    onPlace(positions: ReadonlyMap<string, Point>): void;
    onRemove(): void;
  };
  toolbar?: ReactNode;
}

const NODE_TYPES = { card: NodeCard };
const EDGE_TYPES = { link: LinkLine };
const FIT = { maxZoom: 1, padding: "24px" } as const;

export function Canvas(props: Props) {
  return (
    <ReactFlowProvider>
      <Flow {...props} />
    </ReactFlowProvider>
  );
}

function Flow({ graph, types, selection, onSelect, problems = [], run, editing, toolbar }: Props) {
  const { fitView, zoomIn, zoomOut } = useReactFlow();
  const shape = shapeOf(graph);
  // Typing in a node's config must not lay it all out again.
  const { positions, routes } = useMemo(() => layOut(graph), [shape]);
  const [dragged, setDragged] = useState<{ id: string; position: Point }>();
  const framing = `${graph.nodes.length} ${routes.size}`;
  const isPlacedByHand = routes.size === 0;
  // A new layout or a new node is brought into view, but a move is not.
  useEffect(() => void (isPlacedByHand || fitView(FIT)), [framing]);
  useEffect(() => void fitView(FIT), [graph.nodes.length]);
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    // Only the width counts: a notice above the graph changes its height, and must not move the view.
    let width = frame.current?.clientWidth;
    const observer = new ResizeObserver(() => {
      if (width !== frame.current?.clientWidth) requestAnimationFrame(() => fitView(FIT));
      width = frame.current?.clientWidth;
    });
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, [fitView]);

  const faulty = new Set(problems.map(({ path }) => path.slice(0, 2).join("/")));
  const nodes = graph.nodes.map((node): CardNode => {
    const { id, type } = node;
    const visits = run?.trace.get(id);
    const status = run && (visits ? statusOf(visits, run.status) : "not reached");
    const hasProblem = faulty.has(`nodes/${node.index}`);
    const detail = detailOf(node, types.get(type));
    return {
      id,
      type: "card",
      ...NODE_SIZE,
      measured: NODE_SIZE,
      position: (dragged?.id === id ? dragged.position : positions.get(id)) ?? { x: 0, y: 0 },
      selected: id === selection.node,
      ariaLabel: [id, lookOf(type).name, status, hasProblem && "has a problem"].filter(Boolean).join(", "),
      data: { type, detail, isEntry: id === graph.entry, hasProblem, status, visits: visits?.started ?? 0 },
    };
  });
  const edges = graph.links.map((link): LinkEdge => {
    const { id, source, target, kind, path } = link;
    const isTaken = !!run && wasTaken(link, run.trace);
    const isFaulty = kind === "edge" && faulty.has(path?.join("/") ?? "");
    const isPicked = id === selection.link;
    const color = `var(--color-${isPicked ? "accent" : isFaulty ? "bad" : isTaken ? "good" : run ? "line-strong" : "muted"})`;
    const isDashed = kind === "error" || kind === "return";
    return {
      id,
      source,
      target,
      type: "link",
      ariaLabel: `${source} to ${target}${link.label && `, ${link.label}`}${isTaken ? ", taken" : ""}`,
      markerEnd: { type: MarkerType.ArrowClosed, color, width: 18, height: 18, markerUnits: "userSpaceOnUse" },
      style: { stroke: color, strokeWidth: isTaken || isPicked ? 2 : 1.25, strokeDasharray: isDashed ? "4 4" : "none" },
      data: { link, route: dragged ? undefined : routes.get(id) },
    };
  });

  function change(changes: NodeChangeset<CardNode>): void {
    const next = changes.applyTo(nodes);
    const picked = next.find(({ id, selected }) => selected && id !== selection.node);
    if (picked) onSelect({ node: picked.id });
    const moved = next.find(({ id }) => changes.getForNode(id).some(({ type }) => type === "position"));
    if (!moved) return;
    setDragged(moved.dragging ? moved : undefined);
    // All are stored, or the others would be laid out afresh around the one that moved.
    if (!moved.dragging) editing?.onPlace(new Map(next.map(({ id, position }) => [id, position])));
  }

  function press({ key }: KeyboardEvent): void {
    if (key === "Delete" || key === "Backspace") editing?.onRemove();
    if (key === "Escape") onSelect({});
  }

  return (
    <section aria-label="Graph" className="card flex h-[55dvh] min-w-0 flex-col overflow-hidden lg:h-auto">
      <div className="flex min-h-11 flex-wrap items-center gap-1 border-b p-1.5">
        {toolbar}
        <span className="flex-1" />
        <span className="contents max-sm:hidden">
          <Button variant="ghost" size="small" icon={ZoomOut} aria-label="Zoom out" onClick={() => zoomOut()} />
          <Button variant="ghost" size="small" icon={ZoomIn} aria-label="Zoom in" onClick={() => zoomIn()} />
        </span>
        <Button variant="ghost" size="small" icon={Maximize} aria-label="Show it all" onClick={() => fitView(FIT)} />
      </div>
      <div className="relative min-h-0 flex-1">
        <div ref={frame} className="absolute inset-0">
          <ReactFlow
            nodes={nodes}
            edges={edges}
            nodeTypes={NODE_TYPES}
            edgeTypes={EDGE_TYPES}
            fitView
            fitViewOptions={FIT}
            minZoom={0.1}
            tabIndex={-1}
            nodesDraggable={!!editing}
            nodesConnectable={!!editing}
            edgesFocusable={false}
            connectionRadius={48}
            deleteKeyCode={null}
            selectionKeyCode={null}
            multiSelectionKeyCode={null}
            panActivationKeyCode={null}
            onKeyDown={press}
            onNodesChange={change}
            onEdgeClick={(_event, { id }) => editing && onSelect({ link: id })}
            onPaneClick={() => onSelect({})}
            onConnect={({ source, target }) => editing?.onConnect(source, target)}
            isValidConnection={({ source, target }) => source !== target}
          >
            <Background gap={16} />
          </ReactFlow>
        </div>
      </div>
    </section>
  );
}

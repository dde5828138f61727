import { Graph as Dagre, layout } from "@dagrejs/dagre";
import type { Graph, Point } from "./graph.ts";

export const NODE_SIZE = { width: 184, height: 48 };
const GAP = { x: 20, y: 44 };
const LABEL = { height: 16, characterWidth: 6.5, mostWidth: 120 };
/** Dagre's time grows much faster than the graph, so a larger one is put in plain rows. */
const MOST_UNTANGLED = 400;

export interface Route {
  points: Point[];
  label: Point | undefined;
}

interface Layout {
  /** Each node's top left corner. */
  positions: Map<string, Point>;
  /** By link, a way round the nodes. There are none once a node has been placed by hand. */
  routes: Map<string, Route>;
}

export function layOut(graph: Graph): Layout {
  const isFree = graph.nodes.every(({ position }) => !position);
  const isSmall = graph.nodes.length + graph.links.length <= MOST_UNTANGLED;
  return isFree && isSmall ? untangle(graph) : { positions: fillIn(graph), routes: new Map() };
}

/** Changes only when the layout would. */
export function shapeOf({ entry, nodes, links }: Graph): string {
  return JSON.stringify([entry, nodes.map(({ id, position }) => [id, position]), links.map(({ id }) => id)]);
}

function untangle({ entry, nodes, links }: Graph): Layout {
  const dagre = new Dagre({ multigraph: true }).setGraph({ nodesep: GAP.x, ranksep: GAP.y, edgesep: GAP.x });
  // Dagre keeps ids as object keys, and breaks cycles from the node that it meets first.
  const ordered = nodes.toSorted((one, other) => Number(other.id === entry) - Number(one.id === entry));
  const keyOf = (id: string) => `node ${id}`;
  for (const { id } of ordered) dagre.setNode(keyOf(id), { ...NODE_SIZE });
  for (const { id, source, target, label } of links) {
    const width = Math.min(label.length * LABEL.characterWidth, LABEL.mostWidth);
    dagre.setEdge(keyOf(source), keyOf(target), label ? { width, height: LABEL.height, labelpos: "c" } : {}, id);
  }
  layout(dagre);
  const corner = ({ x, y }: Point) => ({ x: x - NODE_SIZE.width / 2, y: y - NODE_SIZE.height / 2 });
  return {
    positions: new Map(nodes.map(({ id }) => [id, corner(dagre.node(keyOf(id)))])),
    routes: new Map(
      links.map(({ id, source, target, label }) => {
        const { points, x, y } = dagre.edge(keyOf(source), keyOf(target), id);
        return [id, { points, label: label ? { x, y } : undefined }];
      }),
    ),
  };
}

/** Stored positions stand. Each other node goes under one that leads to it, and then right until it has room. */
function fillIn({ entry, nodes, links }: Graph): Map<string, Point> {
  const positions = new Map(nodes.flatMap(({ id, position }) => (position ? [[id, position] as const] : [])));
  const step = { x: NODE_SIZE.width + GAP.x, y: NODE_SIZE.height + GAP.y };
  const onward = new Map<string, string[]>(nodes.map(({ id }) => [id, []]));
  for (const { source, target } of links) onward.get(source)?.push(target);

  function place(id: string, { x, y }: Point): void {
    const inRow = [...positions.values()].filter((other) => Math.abs(other.y - y) < step.y - GAP.y / 2);
    let free = x;
    for (const other of inRow.sort((a, b) => a.x - b.x)) if (Math.abs(other.x - free) < step.x) free = other.x + step.x;
    positions.set(id, { x: free, y });
  }

  const [top = { x: 0, y: 0 }] = positions.values();
  const seen = new Set<string>();
  for (const root of [...positions.keys(), entry, ...onward.keys()]) {
    if (seen.has(root) || !onward.has(root)) continue;
    if (!positions.has(root)) place(root, top);
    const queue = [root];
    for (const id of queue) {
      seen.add(id);
      const { x, y } = positions.get(id) ?? top;
      for (const target of onward.get(id) ?? []) {
        if (positions.has(target)) continue;
        place(target, { x, y: y + step.y });
        queue.push(target);
      }
    }
  }
  return positions;
}

/** An SVG path from the first point to the last, which rounds the corners between them. */
export function curveThrough(points: readonly Point[]): string {
  const at = ({ x, y }: Point) => `${x} ${y}`;
  const parts = points.map((point, index) => {
    const [before, next] = [points[index - 1], points[index + 1]];
    if (!before || !next) return `${before ? "L" : "M"}${at(point)}`;
    const half = (other: Point) => at({ x: (point.x + other.x) / 2, y: (point.y + other.y) / 2 });
    return `L${half(before)} Q${at(point)} ${half(next)}`;
  });
  return parts.join(" ");
}

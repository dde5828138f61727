import {
  BaseEdge,
  type Edge,
  EdgeLabelRenderer,
  type EdgeProps,
  getBezierPath,
  getSmoothStepPath,
  Handle,
  type Node,
  type NodeProps,
  Position,
} from "@xyflow/react";
import { Ban, CircleAlert, CircleCheck, CircleX, Hourglass, LoaderCircle } from "lucide-react";
import { cx } from "../ui/cx.ts";
import { spellHidden } from "../ui/text.tsx";
import type { Link } from "./model/graph.ts";
import { curveThrough, type Route } from "./model/layout.ts";
import type { NodeStatus } from "./model/trace.ts";
import { lookOf } from "./node-looks.ts";

export type CardNode = Node<{
  type: string;
  detail: string;
  isEntry: boolean;
  hasProblem: boolean;
  /** Present while a run is shown. */
  status: NodeStatus | "not reached" | undefined;
  visits: number;
}>;
export type LinkEdge = Edge<{ link: Link; route: Route | undefined }>;

export const STATUS_LOOKS = {
  running: { Icon: LoaderCircle, icon: "animate-spin text-accent", card: "border-accent bg-accent-soft" },
  waiting: { Icon: Hourglass, icon: "text-warn", card: "border-warn bg-warn-soft" },
  done: { Icon: CircleCheck, icon: "text-good", card: "border-good bg-surface" },
  failed: { Icon: CircleX, icon: "text-bad", card: "border-bad bg-bad-soft" },
  stopped: { Icon: Ban, icon: "text-muted", card: "border-muted bg-surface" },
};
const PROBLEM_LOOK = { Icon: CircleAlert, icon: "text-bad", card: "border-bad bg-surface" };

export function NodeCard({ id, data, selected, isConnectable }: NodeProps<CardNode>) {
  const { type, detail, isEntry, hasProblem, status, visits } = data;
  const { Icon, name } = lookOf(type);
  const isSkipped = status === "not reached";
  const look = hasProblem ? PROBLEM_LOOK : status && !isSkipped ? STATUS_LOOKS[status] : undefined;
  return (
    <div
      className={cx(
        "flex size-full items-center gap-2 rounded-lg border px-2.5 text-ink",
        look?.card ??
          (isSkipped ? "border-dashed border-line-strong bg-page" : "border-line-strong bg-surface shadow-xs"),
        selected && "ring-2 ring-accent",
      )}
    >
      <Handle type="target" position={Position.Top} isConnectable={isConnectable} />
      {isEntry && (
        <span className="absolute -top-2 left-2 rounded bg-primary px-1 text-[0.625rem] leading-4 font-medium text-on-primary">
          Entry
        </span>
      )}
      <Icon
        className={cx("size-7 shrink-0 rounded-md p-1.5", isSkipped ? "text-muted" : "bg-accent-soft text-accent")}
      />
      <div className="min-w-0 flex-1 leading-tight">
        <p className={cx("truncate font-medium", isSkipped && "text-muted")}>{spellHidden(id)}</p>
        <p className="truncate text-xs text-muted">{spellHidden(detail ? `${name} · ${detail}` : name)}</p>
      </div>
      {visits > 1 && <span className="text-xs text-muted tabular-nums">×{visits}</span>}
      {look && <look.Icon className={cx("size-4 shrink-0", look.icon)} />}
      <Handle type="source" position={Position.Bottom} isConnectable={isConnectable && type !== "end"} />
    </div>
  );
}

export function LinkLine({ data, markerEnd, style, ...ends }: EdgeProps<LinkEdge>) {
  const [direct, x, y] = (ends.targetY > ends.sourceY ? getBezierPath : getSmoothStepPath)(ends);
  const at = data?.route?.label ?? { x, y };
  return (
    <>
      <BaseEdge path={data?.route ? curveThrough(data.route.points) : direct} markerEnd={markerEnd} style={style} />
      {data?.link.label && (
        <EdgeLabelRenderer>
          <span
            className="absolute max-w-30 truncate rounded bg-page px-1 text-xs text-muted"
            style={{ transform: `translate(-50%, -50%) translate(${at.x}px, ${at.y}px)` }}
          >
            {spellHidden(data.link.label)}
          </span>
        </EdgeLabelRenderer>
      )}
    </>
  );
}

import type { CallOptions, InputOf, MethodsOf, ResultOf, WaitOptions } from "./api/methods.js";
import type { Run } from "./core/model/run.js";
import { accountsFeature } from "./features/accounts/index.js";
import { agentsFeature } from "./features/agents/index.js";
import { approvalsFeature } from "./features/approvals/index.js";
import { auditFeature } from "./features/audit/index.js";
import { backupFeature } from "./features/backup/index.js";
import { codeModeFeature } from "./features/code-mode/index.js";
import { definitionsFeature } from "./features/definitions/index.js";
import { gatewayFeature } from "./features/gateway/index.js";
import { guardFeature } from "./features/guard/index.js";
import { mcpServersFeature } from "./features/mcp-servers/index.js";
import { notificationsFeature } from "./features/notifications/index.js";
import { overviewFeature } from "./features/overview/index.js";
import { plansFeature } from "./features/plans/index.js";
import { policyFeature } from "./features/policy/index.js";
import { projectsFeature } from "./features/projects/index.js";
import { retentionFeature } from "./features/retention/index.js";
import { roundtablesFeature } from "./features/roundtables/index.js";
import { runnersFeature } from "./features/runners/index.js";
import type { RunEvent } from "./features/runs/contract.js";
import { runsFeature } from "./features/runs/index.js";
import { secretsFeature } from "./features/secrets/index.js";
import { signInsFeature } from "./features/sign-ins/index.js";
import { triggersFeature } from "./features/triggers/index.js";
import { undoFeature } from "./features/undo/index.js";
import { workflowsFeature } from "./features/workflows/index.js";

/** All that Onceover does beyond its core. */
export const FEATURES = [
  accountsFeature,
  auditFeature,
  runsFeature,
  approvalsFeature,
  overviewFeature,
  definitionsFeature,
  secretsFeature,
  signInsFeature,
  policyFeature,
  agentsFeature,
  plansFeature,
  codeModeFeature,
  runnersFeature,
  roundtablesFeature,
  workflowsFeature,
  projectsFeature,
  triggersFeature,
  gatewayFeature,
  mcpServersFeature,
  guardFeature,
  undoFeature,
  notificationsFeature,
  retentionFeature,
  backupFeature,
] as const;

type Merged<List> = List extends readonly [{ operations: infer Own }, ...infer Rest] ? Own & Merged<Rest> : unknown;
type All = { [Name in keyof Merged<typeof FEATURES>]: Merged<typeof FEATURES>[Name] };

/** The library, the client, the HTTP routes and the OpenAPI document all derive from these. */
export const OPERATIONS: All = Object.assign({}, ...FEATURES.map(({ operations }) => operations));
export type OperationName = keyof All;

type Methods = MethodsOf<All>;
type Events = Promise<AsyncIterable<RunEvent>>;
type Start = InputOf<All["runs.create"]>;
type ProjectRun = InputOf<All["projects.run"]>;
type ProjectReply = Exclude<Awaited<ResultOf<All["projects.run"]>>, AsyncIterable<unknown>>;
type RoundtableRun = InputOf<All["roundtables.run"]>;

/** The methods that the library and the HTTP client share. Those that answer by `stream` are spelt out. */
export interface Api extends Omit<Methods, "runs" | "projects" | "roundtables"> {
  runs: Omit<Methods["runs"], "create"> & {
    create(input: Start & { stream: true }, options?: CallOptions): Events;
    create(input: Start & { stream?: false }, options?: CallOptions): Promise<Run>;
    /** The run, once it is waiting or has ended. With `until: "ended"`, it waits through approvals. */
    wait(id: string, options?: WaitOptions): Promise<Run>;
  };
  projects: Omit<Methods["projects"], "run"> & {
    run(id: string, input: ProjectRun & { stream: false }, options?: CallOptions): Promise<ProjectReply>;
    run(id: string, input?: ProjectRun & { stream?: true }, options?: CallOptions): Events;
  };
  roundtables: Omit<Methods["roundtables"], "run"> & {
    run(id: string, input: RoundtableRun & { stream: true }, options?: CallOptions): Events;
    run(id: string, input?: RoundtableRun & { stream?: false }, options?: CallOptions): Promise<Run>;
  };
}

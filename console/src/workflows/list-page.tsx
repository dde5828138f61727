import { Link } from "@tanstack/react-router";
import { Plus, Settings, Workflow } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useWorkflows } from "../app/lists.ts";
import { BUILDERS, useHasRole } from "../app/me.ts";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { NewWorkflow, ProjectDialog } from "./list-dialogs.tsx";
import { type Project, type Summary, useProjects } from "./queries.ts";

export default function ListPage() {
  const [projects, all] = [useProjects(), useWorkflows()];
  const canEdit = useHasRole(BUILDERS);
  const [dialog, setDialog] = useState<{ kind: "workflow" | "project"; project?: Project }>();
  const close = () => setDialog(undefined);
  const inProject = (id: string | null) => all.data?.filter(({ project_id }) => project_id === id) ?? [];
  const actions = canEdit && projects.data && (
    <>
      <Button onClick={() => setDialog({ kind: "project" })}>New project</Button>
      <Button variant="primary" icon={Plus} onClick={() => setDialog({ kind: "workflow" })}>
        New workflow
      </Button>
    </>
  );
  const groups = (list: Project[]) => (
    <>
      {list.length + inProject(null).length === 0 && (
        <Empty title="No workflows yet" icon={Workflow}>
          A workflow joins agents, tools and people into steps that run in a set order.
        </Empty>
      )}
      {list.map((project) => (
        <Group
          key={project.id}
          title={project.name}
          workflows={inProject(project.id)}
          endpoint={project.config.api_workflow_id}
        >
          {canEdit && (
            <>
              <Button
                variant="ghost"
                size="small"
                icon={Plus}
                aria-label={`Add a workflow to ${project.name}`}
                onClick={() => setDialog({ kind: "workflow", project })}
              />
              <Button
                variant="ghost"
                size="small"
                icon={Settings}
                aria-label={`Settings of ${project.name}`}
                onClick={() => setDialog({ kind: "project", project })}
              />
            </>
          )}
        </Group>
      ))}
      {inProject(null).length > 0 && (
        <Group title="Config file" workflows={inProject(null)}>
          <Badge>Read-only</Badge>
        </Group>
      )}
    </>
  );
  return (
    <Page title="Workflows" actions={actions}>
      <Loaded query={all}>{() => <Loaded query={projects}>{groups}</Loaded>}</Loaded>
      {dialog?.kind === "workflow" && (
        <NewWorkflow projects={projects.data ?? []} project={dialog.project} onClose={close} />
      )}
      {dialog?.kind === "project" && (
        <ProjectDialog project={dialog.project} workflows={inProject(dialog.project?.id ?? "")} onClose={close} />
      )}
    </Page>
  );
}

interface GroupProps {
  title: string;
  workflows: Summary[];
  /** The workflow that the project's /run starts. */
  endpoint?: string | null;
  children: ReactNode;
}

function Group({ title, workflows, endpoint, children }: GroupProps) {
  return (
    <section aria-label={title} className="card overflow-hidden">
      <div className="flex min-h-11 items-center gap-1 pr-2 pl-4">
        <h2 className="min-w-0 flex-1 font-semibold">
          <Text>{title}</Text>
        </h2>
        {children}
      </div>
      {workflows.length === 0 && <p className="border-t px-4 py-3 text-muted">No workflows yet.</p>}
      {workflows.map(({ id, name, description, version }) => (
        <Link
          key={id}
          to="/workflows/$workflowId"
          params={{ workflowId: id }}
          className="flex items-center gap-3 border-t px-4 py-2.5 -outline-offset-2 hover:bg-sunken/50"
        >
          <Workflow className="size-4 shrink-0 text-muted" />
          <span className="min-w-0 flex-1 font-medium">
            <Text>{name}</Text>
            {description && (
              <span className="line-clamp-2 text-xs font-normal text-muted">
                <Text>{description}</Text>
              </span>
            )}
          </span>
          {id === endpoint && <Badge tone="accent">Endpoint</Badge>}
          {version && <span className="text-xs whitespace-nowrap text-muted">Version {version}</span>}
        </Link>
      ))}
    </section>
  );
}

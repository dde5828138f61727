import { Link } from "@tanstack/react-router";
import { Plus, Users } from "lucide-react";
import { useState } from "react";
import { useRoundtables } from "../app/lists.ts";
import { BUILDERS, useHasRole } from "../app/me.ts";
import { excerptOf } from "../runs/wording.ts";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { plural } from "../ui/format.ts";
import { LIST } from "../ui/list.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { type Roundtable, titleOf } from "./table.ts";
import { TableDialog } from "./table-dialog.tsx";

export default function ListPage() {
  const [isMaking, setMaking] = useState(false);
  const actions = useHasRole(BUILDERS) && (
    <Button variant="primary" icon={Plus} onClick={() => setMaking(true)}>
      New roundtable
    </Button>
  );
  return (
    <Page title="Roundtables" actions={actions}>
      <Loaded query={useRoundtables()}>
        {(tables) =>
          tables.length === 0 ? (
            <Empty title="No roundtables yet" icon={Users}>
              At a roundtable, several agents take turns on one task, and a report sums it up.
            </Empty>
          ) : (
            <ul className={LIST}>
              {tables.map((table) => (
                <TableRow key={table.id} table={table} />
              ))}
            </ul>
          )
        }
      </Loaded>
      {isMaking && <TableDialog onClose={() => setMaking(false)} />}
    </Page>
  );
}

function TableRow({ table }: { table: Roundtable }) {
  return (
    <li>
      <Link
        to="/roundtables/$tableId"
        params={{ tableId: table.id }}
        className="flex flex-wrap items-center gap-x-3 gap-y-1 px-4 py-2.5 -outline-offset-2 hover:bg-sunken/50"
      >
        <span className="min-w-0 flex-[1_1_14rem] font-medium">
          <Text>{titleOf(table)}</Text>
          <span className="block truncate text-xs font-normal text-muted">{excerptOf(table.task_text ?? "")}</span>
        </span>
        <span className="text-xs text-muted">
          {plural(table.seat_agent_ids.length, "seat")} · {plural(table.max_rounds, "round")}
        </span>
        {table.mode === "moderated" && <Badge tone="accent">Moderated</Badge>}
        {table.source === "config" && <Badge>Config file</Badge>}
      </Link>
    </li>
  );
}

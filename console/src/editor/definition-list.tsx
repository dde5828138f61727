import { Link } from "@tanstack/react-router";
import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import { BUILDERS, useHasRole } from "../app/me.ts";
import { Badge } from "../ui/badge.tsx";
import { buttonClass } from "../ui/button.tsx";
import { spellHidden, Text } from "../ui/text.tsx";
import type { Definition } from "./definition.ts";

interface RowProps extends Pick<Definition, "name"> {
  /** With `$name` in it. */
  to: string;
  source?: Definition["source"];
  note?: string;
  children?: ReactNode;
}

export function DefinitionRow({ to, name, source, note, children }: RowProps) {
  return (
    <li>
      <Link
        to={to}
        params={{ name }}
        className="flex flex-wrap items-center gap-x-3 gap-y-1 px-4 py-2.5 -outline-offset-2 hover:bg-sunken/50"
      >
        <span className="min-w-0 flex-[1_1_10rem] font-medium">
          <Text>{name}</Text>
          {note && (
            <span className="line-clamp-2 text-xs font-normal text-muted wrap-anywhere">{spellHidden(note)}</span>
          )}
        </span>
        {children}
        {source === "config" && <Badge>Config file</Badge>}
      </Link>
    </li>
  );
}

/** Shown only to those who may make one. */
export function NewLink({ to, isMain, children }: { to: string; isMain?: boolean; children: ReactNode }) {
  if (!useHasRole(BUILDERS)) return null;
  return (
    <Link to={to} className={buttonClass({ variant: isMain ? "primary" : "secondary" })}>
      <Plus className="size-4" />
      {children}
    </Link>
  );
}

import { useState } from "react";
import { Dialog } from "../ui/dialog.tsx";
import { Input } from "../ui/field.tsx";
import type { NodeTypes } from "./model/node-types.ts";
import { lookOf } from "./node-looks.ts";

interface Props {
  types: NodeTypes;
  after: string | undefined;
  onAdd(type: string): void;
  onClose(): void;
}

export function AddNode({ types, after, onAdd, onClose }: Props) {
  const [search, setSearch] = useState("");
  const has = (text: string) => text.toLowerCase().includes(search.trim().toLowerCase());
  const found = [...types.keys()]
    .map((type) => ({ type, ...lookOf(type) }))
    .filter(({ type, name, does }) => has(`${type} ${name} ${does}`))
    .sort((one, other) => Number(has(other.name)) - Number(has(one.name)) || one.place - other.place);
  return (
    <Dialog title={after ? `Add a node after ${after}` : "Add a node"} onClose={onClose} wide>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (found[0]) onAdd(found[0].type);
        }}
      >
        <Input
          aria-label="Search"
          placeholder="Search"
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
      </form>
      <ul className="mt-3 grid gap-1 sm:grid-cols-2 md:grid-cols-3">
        {found.map(({ type, Icon, name, does }) => (
          <li key={type}>
            <button
              type="button"
              className="flex size-full items-center gap-2.5 rounded-lg p-2 text-left hover:bg-sunken"
              onClick={() => onAdd(type)}
            >
              <Icon className="size-8 shrink-0 rounded-md bg-accent-soft p-2 text-accent" />
              <span className="font-medium">
                {name} <span className="block text-xs font-normal text-muted">{does}</span>
              </span>
            </button>
          </li>
        ))}
      </ul>
      {found.length === 0 && <p className="p-6 text-center text-muted">No type of node matches that.</p>}
    </Dialog>
  );
}

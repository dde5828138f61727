import type { ReactNode } from "react";
import { CodeEditor } from "../editor/code-editor.tsx";
import type { Mark } from "../editor/text.ts";
import { Button } from "../ui/button.tsx";
import type { Draft } from "./use-draft.ts";

/** The graph and a panel: side by side and as tall as the window, or one above the other on a small screen. */
export function Bench({ children }: { children: ReactNode }) {
  return (
    <div className="relative flex-1 lg:min-h-120">
      <div className="grid grid-cols-1 gap-3 lg:absolute lg:inset-0 lg:grid-cols-[minmax(0,1fr)_minmax(23rem,40%)] lg:grid-rows-1">
        {children}
      </div>
    </div>
  );
}

interface PanelProps<Tab extends string> {
  tabs: readonly Tab[];
  tab: Tab;
  onTab(tab: NoInfer<Tab>): void;
  children: ReactNode;
}

export function Panel<Tab extends string>({ tabs, tab, onTab, children }: PanelProps<Tab>) {
  return (
    <section aria-label="Details" className="card flex min-w-0 flex-col overflow-hidden">
      <div className="flex min-h-11 shrink-0 items-center gap-1 border-b px-1.5">
        {tabs.map((one) => (
          <Button key={one} variant="ghost" aria-pressed={one === tab} onClick={() => onTab(one)}>
            {one}
          </Button>
        ))}
      </div>
      {children}
    </section>
  );
}

export const PANE = "relative min-h-0 flex-1 space-y-3 overflow-y-auto p-3";

interface TextProps {
  draft: Draft;
  canEdit?: boolean;
  marks?: readonly Mark[];
  reveal?: { from: number };
}

export function TextPane({ draft, canEdit, marks, reveal }: TextProps) {
  return (
    <>
      <div className="flex items-center gap-1 border-b px-1.5 py-1">
        {(["yaml", "json"] as const).map((language) => (
          <Button
            key={language}
            variant="ghost"
            size="small"
            aria-pressed={language === draft.language}
            disabled={!!draft.fault && language !== draft.language}
            onClick={() => draft.translate(language)}
          >
            {language.toUpperCase()}
          </Button>
        ))}
        {draft.language === "yaml" && /(^|\s)#/.test(draft.text) && canEdit && (
          <span className="ml-auto pr-1 text-xs text-muted">Comments are not saved.</span>
        )}
      </div>
      <CodeEditor
        label="The workflow's text"
        language={draft.language}
        value={draft.text}
        onChange={canEdit ? draft.type : undefined}
        marks={marks}
        reveal={reveal}
        className="min-h-0 max-lg:h-[60dvh] lg:flex-1"
      />
    </>
  );
}

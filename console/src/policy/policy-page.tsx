import { useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { api } from "../app/api.ts";
import { ADMINS, useHasRole } from "../app/me.ts";
import { ConflictDialog } from "../editor/comparison.tsx";
import { LeaveGuard } from "../editor/leave-guard.tsx";
import { below, besides, showFirstProblem } from "../editor/problems.ts";
import { Section } from "../editor/section.tsx";
import { Warnings } from "../editor/warnings.tsx";
import { Button } from "../ui/button.tsx";
import { plural } from "../ui/format.ts";
import { LIST, None } from "../ui/list.tsx";
import { Page } from "../ui/page.tsx";
import { ErrorState, Loaded, Notice } from "../ui/states.tsx";
import { Defaults } from "./defaults.tsx";
import { draftOf, SETTING_KEYS } from "./draft.ts";
import { ReviewDialog } from "./review-dialog.tsx";
import { RuleRow } from "./rule-row.tsx";
import { Suggestions } from "./suggestions.tsx";
import { type Stored, usePolicyEditor } from "./use-policy-editor.ts";

export default function PolicyPage() {
  const query = useQuery({ queryKey: ["policy"], queryFn: async () => (await api.policy.get()) as Stored });
  return (
    <Page title="Policy" description="Whether each tool call is allowed, asked about or denied." width="narrow">
      <Loaded query={query}>{(latest) => <PolicyForm latest={latest} />}</Loaded>
    </Page>
  );
}

function PolicyForm({ latest }: { latest: Stored }) {
  const editor = usePolicyEditor(latest);
  const { draft, problems, test, save, edit } = editor;
  const canEdit = useHasRole(ADMINS);
  const tools = useQuery({ queryKey: ["tools", "for-rules"], enabled: canEdit, queryFn: () => api.tools.list() });
  const [added, setAdded] = useState<number>();
  const fileRules = draftOf(latest.file).rules;

  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    if (test.error) showFirstProblem(form.current);
  }, [test.error]);

  const nextKey = () => Math.max(added ?? 0, ...draft.rules.map((one) => one.key)) + 1;
  function add(): void {
    const key = nextKey();
    setAdded(key);
    edit({ ...draft, rules: [...draft.rules, { key, rule: { then: "ask" } }] });
  }
  const rows = draft.rules.map(({ key, rule }, index) => (
    <RuleRow
      key={key}
      rule={rule}
      editing={
        canEdit
          ? {
              problems: below(problems, `rules[${index}]`),
              tools: tools.data?.tools.map(({ name }) => name) ?? [],
              isNew: key === added,
              onChange: (changed) => edit({ ...draft, rules: draft.rules.with(index, { key, rule: changed }) }),
              onRemove: () => edit({ ...draft, rules: draft.rules.toSpliced(index, 1) }),
            }
          : undefined
      }
    />
  ));
  const arePlaced = problems.length > 0 && besides(problems, ["rules", ...SETTING_KEYS]).length === 0;

  return (
    <>
      <form
        ref={form}
        className="space-y-6"
        onSubmit={(event) => {
          event.preventDefault();
          if (editor.isChanged) editor.review();
        }}
      >
        {save.isSuccess && !editor.isChanged && (
          <Notice tone="good">Saved. It applies to every call from now on.</Notice>
        )}
        <Warnings of={latest} />
        <Section title="Defaults" note={canEdit ? undefined : "Only admins and owners can change the policy."}>
          <Defaults
            settings={draft.settings}
            file={latest.file}
            problems={problems}
            onChange={canEdit ? (settings) => edit({ ...draft, settings }) : undefined}
          />
        </Section>
        <Section title="Rules" note="Order does not matter: a deny wins over an ask, and an ask over an allow.">
          {rows.length > 0 ? <ul className={LIST}>{rows}</ul> : <None>No rules are stored.</None>}
          {canEdit && (
            <Button icon={Plus} className="self-start" onClick={add}>
              Add a rule
            </Button>
          )}
        </Section>
        {fileRules.length > 0 && (
          <Section title="Rules from the config file" note="These apply too, and are changed in the file.">
            <ul className={LIST}>
              {fileRules.map(({ key, rule }) => (
                <RuleRow key={key} rule={rule} />
              ))}
            </ul>
          </Section>
        )}
        <Suggestions
          version={latest.version}
          isBusy={test.isPending}
          onAdopt={canEdit ? (rule) => editor.adopt(nextKey(), rule) : undefined}
        />
        {editor.isChanged && (
          <div className="card sticky bottom-3 space-y-2 p-2 shadow-lg">
            {!arePlaced && !editor.isReviewing && <ErrorState error={test.error} />}
            <div className="flex items-center gap-2">
              <p role="status" className={`min-w-0 flex-1 pl-2 ${arePlaced ? "text-bad" : "text-muted"}`}>
                {arePlaced ? `${plural(problems.length, "problem")} to correct` : "Unsaved changes"}
              </p>
              <Button onClick={editor.discard}>Discard</Button>
              <Button type="submit" variant="primary" busy={test.isPending}>
                Backtest and save…
              </Button>
            </div>
          </div>
        )}
      </form>
      {editor.isChanged && <LeaveGuard />}
      {editor.isInConflict ? (
        <ConflictDialog
          theirs={latest.policy}
          mine={editor.policy}
          onClose={editor.stopReviewing}
          onTakeTheirs={editor.discard}
          onKeepMine={editor.keepMine}
        />
      ) : (
        editor.isReviewing && (
          <ReviewDialog
            before={editor.base.policy}
            after={editor.policy}
            days={test.variables?.days ?? 0}
            report={test.data}
            error={test.error ?? save.error}
            isSaving={save.isPending}
            onDays={editor.review}
            onSave={() => save.mutate()}
            onClose={editor.stopReviewing}
          />
        )
      )}
    </>
  );
}

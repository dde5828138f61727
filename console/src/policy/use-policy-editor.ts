import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { Policy } from "../../../src/core/model/rules.ts";
import { api, type JsonObject, queryClient, refresh } from "../app/api.ts";
import { isStale } from "../editor/comparison.tsx";
import { isSame } from "../editor/values.ts";
import { problemsIn } from "../ui/problems.ts";
import { type Draft, draftOf, policyOf } from "./draft.ts";

/** As data, since a newer server may have keys that this page was not built with. */
export interface Stored {
  policy: JsonObject;
  file: JsonObject;
  version: string;
  warnings?: string[];
}

const DAY_MS = 86_400_000;
export const USUAL_DAYS = 30;

export const daysAgo = (days: number) => new Date(Date.now() - days * DAY_MS).toISOString();

/** A change goes from the form to a backtest, and only then to the store. */
export function usePolicyEditor(latest: Stored) {
  const [base, setBase] = useState(latest);
  const [draft, setDraft] = useState(() => draftOf(base.policy));
  const [isReviewing, setReviewing] = useState(false);
  const policy = policyOf(draft, latest.file);
  const isChanged = !isSame(policy, policyOf(draftOf(base.policy), latest.file));

  function take(stored: Stored): void {
    setBase(stored);
    setDraft(draftOf(stored.policy));
    setReviewing(false);
  }
  if (!isChanged && latest.version !== base.version) take(latest);

  const test = useMutation({
    mutationFn({ days, tried }: { days: number; tried: JsonObject }) {
      const since = days ? daysAgo(days) : undefined;
      return api.policy.test({ policy: tried as Policy, replaces: "stored", since, limit: 20 });
    },
    onSuccess: () => setReviewing(true),
  });
  const save = useMutation({
    mutationFn: () => api.policy.set({ ...(policy as Policy), base_version: base.version }),
    async onSuccess(saved) {
      await queryClient.cancelQueries({ queryKey: ["policy"] });
      queryClient.setQueryData(["policy"], saved);
    },
    onError: () => refresh("policy"),
  });
  // Once the page has the saved version, that is what the form starts from.
  if (save.data?.version === latest.version && isReviewing) take(latest);

  function forget(): void {
    test.reset();
    save.reset();
  }
  function review(days = test.variables?.days ?? USUAL_DAYS): void {
    save.reset();
    test.mutate({ days, tried: policy });
  }
  return {
    ...{ base, draft, policy, isChanged, isReviewing, test, save, review },
    problems: problemsIn(test.error),
    isInConflict: isStale(save.error) && latest.version !== base.version,
    edit(next: Draft) {
      // Problems name rules by their places.
      if (next.rules.length < draft.rules.length) test.reset();
      setDraft(next);
    },
    /** Adds a rule, and goes straight to the backtest. */
    adopt(key: number, rule: JsonObject) {
      const isThere = draft.rules.some((one) => isSame(one.rule, rule));
      const next = isThere ? draft : { ...draft, rules: [...draft.rules, { key, rule }] };
      setDraft(next);
      save.reset();
      test.mutate({ days: USUAL_DAYS, tried: policyOf(next, latest.file) });
    },
    discard() {
      forget();
      take(latest);
    },
    stopReviewing() {
      forget();
      setReviewing(false);
    },
    /** The review comes again, against what the other person saved. */
    keepMine() {
      setBase(latest);
      review();
    },
  };
}

import type { Run } from "../app/api.ts";
import { Notice } from "../ui/states.tsx";
import { FoldedText } from "../ui/value.tsx";
import { useErrorText } from "./wording.ts";

/** Why a run failed or was cancelled. Any other run shows nothing. */
export function RunError({ run: { status, error } }: { run: Run }) {
  const errorText = useErrorText();
  if (!error) return null;
  return (
    <Notice tone={status === "failed" ? "bad" : "neutral"}>
      <FoldedText>{errorText(error)}</FoldedText>
    </Notice>
  );
}

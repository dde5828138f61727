import { lazy, Suspense } from "react";
import { Loading } from "../ui/states.tsx";
import type { CodeEditorProps } from "./code-mirror.tsx";

const CodeMirror = lazy(() => import("./code-mirror.tsx"));

/** JSON or YAML. The editor's code is fetched on first use. */
export function CodeEditor(props: CodeEditorProps) {
  return (
    <Suspense fallback={<Loading />}>
      <CodeMirror {...props} />
    </Suspense>
  );
}

import { json } from "@codemirror/lang-json";
import { yaml } from "@codemirror/lang-yaml";
import { setDiagnostics } from "@codemirror/lint";
import { unifiedMergeView } from "@codemirror/merge";
import { Annotation, Compartment, EditorState } from "@codemirror/state";
import { EditorView, lineNumbers } from "@codemirror/view";
import { minimalSetup } from "@uiw/react-codemirror";
import { useEffect, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import { cx } from "../ui/cx.ts";
import { codeTheme } from "./code-theme.ts";
import type { Language, Mark } from "./text.ts";

export interface CodeEditorProps {
  label: string;
  language: Language;
  value: string;
  /** Without it, the text can only be read. */
  onChange?(value: string): void;
  marks?: readonly Mark[];
  /** Each new object puts the cursor there. */
  reveal?: { from: number };
  /** Shows how `value` differs from this. */
  comparedWith?: string;
  /** For its height. By default it is as tall as its text. */
  className?: string;
}

const fromProps = Annotation.define<true>();
const settings = new Compartment();

/** Replaces only what differs, so that the cursor and the scroll position stay. */
function changeBetween(before: string, after: string) {
  const most = Math.min(before.length, after.length);
  let [from, tail] = [0, 0];
  while (from < most && before[from] === after[from]) from++;
  while (tail < most - from && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return { from, to: before.length - tail, insert: after.slice(from, after.length - tail) };
}

/** Left to itself, Chromium gives text that replaces a selection an inline style, which the policy refuses. */
const typingOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { state } = view;
    if (inputType !== "insertText" || !data || state.readOnly || state.selection.main.empty) return false;
    view.dispatch(state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

export default function CodeMirror(props: CodeEditorProps) {
  const { label, language, value, onChange, marks, reveal, comparedWith, className } = props;
  const host = useRef<HTMLDivElement>(null);
  const [view, setView] = useState<EditorView>();
  const report = useEffectEvent((text: string) => onChange?.(text));
  const firstText = useEffectEvent(() => value);
  const isReadOnly = !onChange;

  useLayoutEffect(() => {
    if (!host.current) return;
    // In a shadow root CodeMirror adopts a style sheet. Elsewhere it adds a <style>, which the policy refuses.
    const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
    const made = new EditorView({
      root,
      parent: root,
      doc: firstText(),
      extensions: [
        minimalSetup({ drawSelection: false, syntaxHighlighting: false }),
        lineNumbers(),
        EditorView.lineWrapping,
        codeTheme,
        typingOverSelection,
        settings.of([]),
        comparedWith === undefined
          ? []
          : unifiedMergeView({ original: comparedWith, mergeControls: false, collapseUnchanged: { margin: 4 } }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((one) => one.annotation(fromProps))) report(state.doc.toString());
        }),
      ],
    });
    // From outside, a key seems to come from the host, so the page's shortcuts could not tell that this is typing.
    made.dom.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || event.stopPropagation());
    setView(made);
    return () => made.destroy();
  }, [comparedWith]);

  useLayoutEffect(() => {
    const attributes = EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" });
    const extensions = [language === "json" ? json() : yaml(), EditorState.readOnly.of(isReadOnly), attributes];
    view?.dispatch({ effects: settings.reconfigure(extensions) });
  }, [view, label, language, isReadOnly]);

  useLayoutEffect(() => {
    const [shown = "", wanted] = [view?.state.doc.toString(), value.replaceAll(/\r\n?/g, "\n")];
    if (shown !== wanted) view?.dispatch({ changes: changeBetween(shown, wanted), annotations: fromProps.of(true) });
  }, [view, value]);

  useEffect(() => {
    if (!view) return;
    const { length } = view.state.doc;
    // An empty range would be a dot that is easy to miss.
    const diagnostics = (marks ?? []).map(({ from, to, message }) => {
      const start = Math.max(0, Math.min(from, length - 1));
      return { from: start, to: Math.min(Math.max(to, start + 1), length), message, severity: "error" as const };
    });
    view.dispatch(setDiagnostics(view.state, diagnostics));
  }, [view, marks]);

  useEffect(() => {
    if (!view || !reveal) return;
    const anchor = Math.min(reveal.from, view.state.doc.length);
    view.dispatch({ selection: { anchor }, effects: EditorView.scrollIntoView(anchor, { y: "center" }) });
    view.focus();
  }, [view, reveal]);

  // Under 16 pixels, a phone zooms in on text that is being typed.
  return (
    <div
      ref={host}
      className={cx("overflow-hidden bg-surface text-xs", !isReadOnly && "max-sm:text-base", className)}
    />
  );
}

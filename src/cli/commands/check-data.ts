import { secretKeyOf } from "../../catalogue/vault.js";
import { checkChain } from "../../features/audit/index.js";
import { checkCounts, checkRuns, type Finding } from "../../features/backup/index.js";
import { visibleLine } from "../../lib/text.js";
import { EXIT, paint, print, printJson, progress } from "../output.js";
import { checkFile, folderOrUrl, needDataIn, withStore } from "../reach/data.js";
import { count } from "../view/format.js";

const MOST_SHOWN = 100;

export async function checkData(data: string): Promise<number> {
  const folder = folderOrUrl(data);
  if (folder) checkFile(needDataIn(folder));
  const show = progress("Checking");
  const findings: Finding[] = [];
  let [runs, problems] = [0, 0];
  function note(found: Finding[]): void {
    problems += found.length;
    findings.push(...found.slice(0, MOST_SHOWN - findings.length));
  }
  await withStore(data, async (store) => {
    for await (const found of checkRuns(store)) {
      show(count(++runs, "run"));
      note(found);
    }
    for (const id of await store.workspaces()) {
      const ofChain = await checkChain(store.in(id), secretKeyOf(process.env, folder).existing());
      note(ofChain.map((problem) => ({ workspace_id: id, run_id: null, problem })));
      const found = await checkCounts(store.in(id), id);
      if (found) note(found);
      else print(`Workspace ${id}: its counts of runs and facts were not checked, because they changed meanwhile.`);
    }
  });
  for (const { workspace_id, run_id, problem } of findings) {
    print(`${run_id ?? `Workspace ${workspace_id}`}: ${visibleLine(problem)}`);
  }
  const checked = count(runs, "run");
  if (problems === 0)
    print(`${paint("green", "The tables agree with the journal")}, for ${checked}. The record is whole.`);
  else print(`${paint("red", count(problems, "problem"))} in ${checked}. Keep this data, and restore a backup.`);
  printJson({ ok: problems === 0, runs, problems, findings });
  return problems === 0 ? EXIT.done : EXIT.failed;
}

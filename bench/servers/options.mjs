// What the side in a server's process is opened with.
import { Ledger } from "../ledger.mjs";
import { model } from "../work.mjs";

const given = JSON.parse(process.env.BENCH_SIDE);
const receiver = new Ledger(given.folder);
const released = new Promise((resolve) => process.once("SIGUSR2", resolve));

/** Keeps every run, and so its stream, open until the signal. */
async function heldModel(messages) {
  receiver.note("held", JSON.parse(messages[0].content).customer);
  await released;
  return model(messages);
}

export const options = { ...given, receiver, model: given.holdsModel ? heldModel : model };

/** In the form that `onceover serve --json` prints. */
export const announce = ({ port }) => console.log(JSON.stringify({ url: `http://127.0.0.1:${port}` }));

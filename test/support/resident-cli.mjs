// Runs the built CLI's commands one after another in this process, so that their code is loaded once.
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

const [node, , cli] = process.argv;
const { exit } = process;
let runs = 0;

const replace = (name, value) => Object.defineProperty(process, name, { value, configurable: true });

function capture(name) {
  const chunks = [];
  const write = (chunk, _encoding, done) => {
    chunks.push(chunk);
    done();
  };
  replace(name, new Writable({ write }));
  return () => Buffer.concat(chunks).toString();
}

async function run({ args, cwd, env, input }) {
  process.chdir(cwd);
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  process.argv = [node, cli, ...args];
  replace("stdin", Readable.from([Buffer.from(input)]));
  const [stdout, stderr] = ["stdout", "stderr"].map(capture);
  const code = await new Promise((resolve, reject) => {
    process.exit = resolve;
    // Under a new URL the entry runs again, though what it imports does not.
    import(`${pathToFileURL(cli)}?${++runs}`).catch(reject);
  });
  process.emit("exit", code);
  for (const event of ["exit", "SIGINT", "SIGTERM", "unhandledRejection", "uncaughtException"]) {
    process.removeAllListeners(event);
  }
  return { code, stdout: stdout(), stderr: stderr() };
}

process.on("message", async (command) => process.send(await run(command)));
process.on("disconnect", () => exit());

// Preloaded into Next.js. It refuses a connection to another machine, and notes it for the test to find.
const { appendFileSync } = require("node:fs");
const { Socket } = require("node:net");

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const host = first?.host ?? (typeof second === "string" ? second : "localhost");
  if (["localhost", "127.0.0.1", "::1"].includes(host)) return connect.apply(this, args);
  appendFileSync(process.env.OUTSIDE_HOSTS_FILE, `${host}\n`);
  throw new Error(`A connection to ${host} was refused.`);
};

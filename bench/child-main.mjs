const loading = import(process.argv[2]);

// A failure is left unhandled: it prints, and ends the process, which the parent sees.
process.on("message", async ({ name, input }) => process.send({ result: await (await loading)[name](input) }));
process.on("disconnect", () => process.exit(1));

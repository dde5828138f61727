import type { Ambient } from "../../domain/ambient.js";
import { OnceoverError } from "../../domain/errors.js";
import type { Loan } from "../../domain/gateway.js";
import type { ToolContext, ToolSource } from "../../domain/tool.js";
import type { WorkspaceReader } from "../../store/store.js";
import { listingReader } from "../mcp/listing.js";
import { sender } from "../mcp/send.js";
import type { Lender } from "./lender.js";

/** The wrappers that are connected to one workspace. */
export class Lenders {
  private readonly present = new Set<Lender>();

  constructor(
    private readonly reader: WorkspaceReader,
    private readonly ambient: Ambient,
  ) {}

  named(name: string): Lender[] {
    return [...this.present].filter((lender) => lender.name === name);
  }

  add(lender: Lender): void {
    this.present.add(lender);
  }

  remove(lender: Lender): void {
    this.present.delete(lender);
    lender.close();
  }

  close(): void {
    for (const lender of this.present) this.remove(lender);
  }

  /** The tools of a loan, whether or not a wrapper is there to run them. */
  sourceOf(name: string, { about, trust_annotations, tools: listed }: Loan): ToolSource {
    const able = () => this.named(name).filter((lender) => lender.about === about);
    // Several clients may run one command, and each process has its own roots and state.
    const session = async ({ run_id }: ToolContext) => {
      const caller = (await this.reader.run(run_id))?.metadata.wrapper;
      const lender = able().find(({ id }) => id === caller) ?? able().at(-1);
      if (!lender) throw new Error(`The wrapper that lends "${name}" is away. Start its MCP client again.`);
      return lender;
    };
    const config = { trust_annotations, definite_errors: false, tools: {} };
    const options = { ambient: this.ambient, baseDir: ".", preview: about };
    const { tools } = listingReader(name, config, options, sender(name, { session }, false))(listed);
    for (const tool of tools.values()) tool.isAway = () => able().length === 0;
    const readResource = async () => {
      throw new OnceoverError("resource_unavailable", `The wrapper "${name}" lends only tools.`);
    };
    return { tools: async () => tools, readResource, close: async () => {}, closeWhenIdle: async () => {} };
  }
}

import type { Examination } from "../../../core/model/examination.js";
import type { RunRecord } from "../../../core/model/run.js";
import type { Glance, Tool, ToolContext, ToolSource, ToolSpec } from "../../../core/model/tool.js";
import { digest } from "../../../lib/digest.js";
import { messageOf, OnceoverError } from "../../../lib/errors.js";
import { type Json, stringifyJson } from "../../../lib/json.js";
import type { McpServerConfig } from "../tool-config.js";
import { Link, type SourceOptions } from "./link.js";
import { listingReader, type ReadTools } from "./listing.js";
import { ANSWER_MS, sender, type Upstream } from "./send.js";
import type { Session } from "./session.js";
import { within } from "./within.js";

/** A server that has said nothing for this long must list its tools again before it is sent a call. */
const QUIET_MS = 5000;
/** Whoever can do without a server waits until it has been starting for this long. */
const BRIEF_MS = 3000;
/** They wait only this long for a server whose tools are known already. */
const INSTANT_MS = 250;
/** A list is read again after `QUIET_MS`, or after this many times as long as it took, since notices may never come. */
const LIST_LIFE = 20;

interface Listing extends ReadTools {
  session: Session;
  version: number;
  text: string;
  atMs: number;
  tookMs: number;
}

/** One request for the list, with the start or restart that it needs. All who wait for it share its deadlines. */
interface Inquiry {
  sinceMs: number;
  answer: Promise<Listing>;
  /** These give nothing if the answer is not there in time. */
  briefly: Promise<Listing | undefined>;
  instantly: Promise<Listing | undefined>;
}

/**
 * The tools of one MCP server, keyed by `name.tool`. Nothing is loaded, started or contacted until they are asked for.
 * With `callers`, calls go over its sessions, and only the listing over the config's.
 * Asking for the list is also the check of a server's health, since not every server answers a ping.
 */
export class McpSource implements ToolSource, Upstream {
  private readonly link: Link;
  private readonly read: ReturnType<typeof listingReader>;
  private readonly inFlight = new Set<Promise<unknown>>();
  private listing: Listing | undefined;
  private inquiry: Inquiry | undefined;
  /** Why the server is down, until it next lists its tools. */
  private fault: OnceoverError | undefined;
  /** The last inquiry was slow to fail, so nobody waits out the next. */
  private isMute = false;
  private isDistrusted = false;

  constructor(
    private readonly name: string,
    config: McpServerConfig,
    private readonly options: SourceOptions,
    private readonly callers?: Upstream,
  ) {
    this.link = new Link(name, config, options);
    const send = sender(name, this, config.definite_errors, options.ambient.clock);
    this.read = listingReader(name, config, options, {
      send: (...call) => this.tracked(send(...call)),
      refresh: () => this.refresh(),
    });
  }

  async tools(wanted: readonly string[] = []): Promise<ReadonlyMap<string, Tool>> {
    const { known } = this;
    const lacksOne = wanted.some((name) => name.startsWith(`${this.name}.`) && !known?.tools.has(name));
    if (known && !lacksOne && this.isFresh(known)) return this.toolsOf(known);
    const { answer, briefly } = this.inquire();
    // A server that does one thing at a time answers only when its calls are over.
    if (known?.session.isBusy) return this.toolsOf(known);
    const listing = await (this.isMute ? briefly : answer);
    if (!listing) throw this.fault ?? this.silence();
    return this.toolsOf(listing);
  }

  async glance(): Promise<Glance> {
    try {
      const { known } = this;
      if (known && this.isFresh(known)) return { tools: this.toolsOf(known) };
      const { sinceMs, briefly, instantly } = this.inquire();
      let listing = await instantly;
      if (!listing && !this.known && !this.isMute) listing = await briefly;
      if (listing) return { tools: this.toolsOf(listing) };
      if (this.listing?.session.isUsable) {
        const isOverdue = this.now() - sinceMs > BRIEF_MS + this.listing.tookMs;
        return { tools: this.toolsOf(this.listing), ...(isOverdue && { fault: { message: this.silence().message } }) };
      }
      if (this.fault) throw this.fault;
      const { message } = this.link.unavailable("it is still starting, and has not listed its tools yet");
      return { tools: NO_TOOLS, fault: { message, is_starting: true } };
    } catch (error) {
      return { tools: NO_TOOLS, fault: { message: messageOf(error) } };
    }
  }

  async examine(): Promise<Examination> {
    this.link.markHealthy();
    // An earlier inquiry's failure is not this one's.
    await this.inquiry?.briefly.catch(() => {});
    await this.refresh();
    const listing = this.listing as Listing;
    return { tools: [...this.toolsOf(listing).keys()], left_out: listing.leftOut, ...listing.session.terms };
  }

  async readResource(uri: string, signal: AbortSignal, run: RunRecord): Promise<Json[]> {
    const session = await this.sessionToRead(run);
    return this.tracked(session.readResource(uri, signal)).catch((error) => {
      const message = `The MCP server "${this.name}" failed: ${session.explain(error)}`;
      throw new OnceoverError("resource_unavailable", message);
    });
  }

  protected sessionToRead(_run: RunRecord): Promise<Session> {
    return this.link.session();
  }

  async close(): Promise<void> {
    await Promise.all([this.link.close(), this.callers?.close?.()]);
  }

  async closeWhenIdle(): Promise<void> {
    while (this.inFlight.size > 0) await Promise.allSettled(this.inFlight);
    await this.close();
  }

  async session(context: ToolContext, spec: ToolSpec): ReturnType<Upstream["session"]> {
    const { known } = this;
    const listing = known && this.isTrusted(known) ? known : await this.inquire().answer;
    const latest = listing.tools.get(spec.name)?.spec;
    if (latest !== spec && digest(latest ?? null) !== digest(spec)) {
      throw this.link.unavailable(`it changed ${spec.name} just before the call, which was not sent`);
    }
    return this.callers ? this.callers.session(context, spec) : listing.session;
  }

  markHealthy(): void {
    this.link.markHealthy();
  }

  distrust(): void {
    this.isDistrusted = true;
    // A process that died is started at its next use, but one that hangs should not be left running until then.
    if (this.known) this.inquire();
  }

  /** The list, unless the session is over or the server has said that it changed. */
  private get known(): Listing | undefined {
    const { listing } = this;
    return listing?.session.isUsable && listing.version === listing.session.listVersion ? listing : undefined;
  }

  private isTrusted({ session }: Listing): boolean {
    return !this.isDistrusted && Math.abs(this.now() - session.heardAtMs) < QUIET_MS;
  }

  private isFresh(listing: Listing): boolean {
    const ageMs = Math.abs(this.now() - listing.atMs);
    return this.isTrusted(listing) && ageMs < Math.max(QUIET_MS, LIST_LIFE * listing.tookMs);
  }

  private toolsOf({ tools, faults }: Listing): ReadonlyMap<string, Tool> {
    if (faults.length > 0) throw this.link.unavailable(`the config does not fit it. ${faults.join(" ")}`);
    return tools;
  }

  protected async refresh(): Promise<void> {
    // A list that was asked for earlier may be from before the change.
    const answer = Promise.resolve(this.inquiry?.answer).then(() => this.inquire().answer);
    if (!(await (this.known?.session.isBusy ? within(ANSWER_MS, answer) : answer))) throw this.silence();
  }

  private inquire(): Inquiry {
    if (this.inquiry) return this.inquiry;
    const sinceMs = this.now();
    const answer = this.tracked(this.list())
      .catch((error) => {
        this.fault = error;
        this.isMute = this.now() - sinceMs > BRIEF_MS;
        throw error;
      })
      .finally(() => {
        this.inquiry = undefined;
      });
    this.inquiry = { sinceMs, answer, briefly: within(BRIEF_MS, answer), instantly: within(INSTANT_MS, answer) };
    return this.inquiry;
  }

  private async list(): Promise<Listing> {
    const session = await this.link.session();
    const before = this.listing;
    const hasServed = session === before?.session;
    const version = session.listVersion;
    const sinceMs = this.now();
    let entries: Json[];
    try {
      entries = await session.listTools(hasServed ? ANSWER_MS + 3 * before.tookMs : undefined);
    } catch (error) {
      this.fault = this.link.unavailable(session.explain(error));
      if (!hasServed) throw this.fault;
      // The session has expired or hangs, and a new one may do better.
      return this.list();
    }
    const text = stringifyJson([entries, session.runsTasks]);
    const tookMs = Math.max(this.now() - sinceMs, 0);
    const read = text === before?.text ? before : this.read(entries, session.runsTasks);
    this.listing = { ...read, session, version, text, atMs: this.now(), tookMs };
    this.fault = undefined;
    this.isMute = false;
    this.isDistrusted = false;
    return this.listing;
  }

  private silence(): OnceoverError {
    return this.link.unavailable("it is not answering");
  }

  private now(): number {
    return this.options.ambient.clock.now();
  }

  private tracked<T>(work: Promise<T>): Promise<T> {
    this.inFlight.add(work);
    return work.finally(() => this.inFlight.delete(work));
  }
}

const NO_TOOLS: ReadonlyMap<string, Tool> = new Map();

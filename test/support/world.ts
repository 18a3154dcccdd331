import { Readable } from "node:stream";
import { expect, onTestFinished } from "vitest";
import { type Caller, operator, Runtime, SensusError } from "../../src/index.js";
import type { Location } from "./databases.js";
import { at } from "./facts.js";
import { checkAnswer } from "./schemas.js";

export const AGENT = operator();
export const CLEARED = operator("default", { principals: ["role:agent"], clearance: "restricted" });
export const holding = (...principals: string[]) => operator("default", { principals, clearance: "internal" });

/** A runtime on a real database and a fake clock, which starts 30 days after the facts' first morning. */
export class World {
  now = Date.parse(at(30 * 24 * 60)) * 1000;
  runtime!: Runtime;

  private constructor(readonly database: Location) {}

  static async open(database: Location | Promise<Location>) {
    const world = new World(await database);
    await world.start();
    onTestFinished(() => world.runtime.close());
    return world;
  }

  private async start() {
    this.runtime = await Runtime.open({ database: this.database, clock: () => this.now });
  }

  async restart() {
    await this.runtime.close();
    await this.start();
  }

  wait(seconds: number) {
    this.now += seconds * 1_000_000;
  }

  /** Sets the clock, as "06-08T08:00" in 2026, and lets the timers fire. */
  async goTo(time: string) {
    this.now = Date.parse(`2026-${time}:00Z`) * 1000;
    await this.runtime.settle("default");
  }

  /** The titles of the open Signals, each after its severity. */
  async openTitles(caller: Caller = AGENT) {
    const where = [{ field: "status", op: "eq", value: "open" }];
    return (await this.items("query", { resource: "signal", where }, caller))
      .map(({ severity, title }) => `${severity} ${title}`)
      .sort();
  }

  /** Sends one batch, a second after whatever came before. */
  offer(facts: unknown[], caller: Caller = AGENT, syncId?: string): Promise<any[]> {
    this.wait(1);
    return this.runtime.ingest(caller, facts, syncId);
  }

  /** Sends facts that must not be refused. */
  async send(...facts: unknown[]) {
    const all = facts.flat(2);
    const results: any[] = [];
    while (all.length > 0) results.push(...(await this.offer(all.splice(0, 1000))));
    const refused = results.find(({ status }) => status === "rejected");
    if (refused) throw refused.error;
    return results;
  }

  async sendInTurn(...facts: unknown[]) {
    for (const fact of facts) await this.send(fact);
  }

  putRule(rule: any) {
    this.wait(1);
    return this.runtime.putRule(AGENT, rule);
  }

  /** The answer as a caller gets it: through JSON. It must match its tool's schema. */
  async call(tool: string, args: object = {}, caller: Caller = AGENT): Promise<any> {
    const answer = JSON.parse(JSON.stringify(await this.runtime.callTool(caller, tool, args, "req_000000000000")));
    checkAnswer(tool, answer);
    return answer;
  }

  /** The answer, or the error in its place. */
  attempt(tool: string, args: object = {}, caller: Caller = AGENT): Promise<any> {
    return this.call(tool, args, caller).catch((error) => {
      if (error instanceof SensusError) return { error: error.toBody("") };
      throw error;
    });
  }

  async pages(tool: string, args: object = {}, caller: Caller = AGENT) {
    const pages = [await this.attempt(tool, args, caller)];
    while (pages.at(-1).meta?.next_cursor)
      pages.push(await this.call(tool, { ...args, cursor: pages.at(-1).meta.next_cursor }, caller));
    return pages;
  }

  async items(tool: string, args: object, caller: Caller = AGENT) {
    return (await this.pages(tool, args, caller)).flatMap((page) => {
      if (page.error) throw new Error(page.error.message);
      return page.items;
    });
  }

  async ids(args: object = {}, caller: Caller = AGENT) {
    return (await this.items("query", { resource: "entity", max_tokens: 20_000, ...args }, caller)).map(({ id }) => id);
  }

  async exported() {
    let all = "";
    await this.runtime.exportLog(AGENT, async (chunks) => {
      for await (const chunk of chunks) all += chunk;
    });
    return all;
  }

  import(text: string) {
    return this.runtime.importLog(AGENT, Readable.from([Buffer.from(text)]));
  }

  /** Checks the live projections against a replay, and then replaces them with one. */
  async rebuild() {
    expect((await this.runtime.verify(AGENT)).differences).toEqual([]);
    await this.runtime.rebuild(AGENT);
  }

  /** Every Signal, open or not, in full. */
  async signals(caller: Caller = AGENT) {
    const listed = await this.items("query", { resource: "signal" }, caller);
    return Promise.all(
      listed.map(async ({ signal_id }) => {
        const { signal, history } = await this.call("inspect", { signal_id, max_tokens: 20_000 }, caller);
        return { ...signal, history };
      }),
    );
  }
}

import { EVERYTHING, View } from "../access/view.js";
import type { BulkInsert, Transaction } from "../db/driver.js";
import type { Value } from "../db/sql.js";
import { lockTenant, saveTenant, type Tenant } from "../db/tenants.js";
import { SLOT } from "../projections/claim.js";
import { ENTRY, type EntryKind } from "../projections/facts.js";
import type { FactRows, PlacedFact } from "../projections/fold.js";
import { seriesId } from "../projections/samples.js";
import { ProjectionWriter } from "../projections/writer.js";
import type { Fact } from "../protocol/fact.js";
import type { Rule } from "../protocol/rule.js";
import type { Clock, Micros } from "../protocol/time.js";
import { type Judgement, judge, type Touched } from "../signals/judge.js";
import { readRules } from "../signals/rules.js";
import { projectSignalEntries } from "../signals/transition.js";
import type { TenantCache } from "./cache.js";
import { PolicyIds, SubjectIds } from "./interning.js";

const LOG: BulkInsert = {
  table: "log",
  shared: ["tenant", "received_at"],
  columns: { pos: "int", kind: "int", subject: "int", policy: "int", at: "int", observation_id: "text", body: "text" },
};

/** Which of a subject's Signals a fact can change: those of one series, all of them, or none. */
export interface Reach {
  subject: number;
  series: number | "all" | "none";
}

/** One transaction of a tenant's only writer: log entries, their projections and the Signals that follow. */
export class Commit {
  readonly receivedAt: Micros;
  readonly subjects: SubjectIds;
  /** Sees what was last flushed. */
  readonly view: View;
  private readonly policies: PolicyIds;
  private readonly projections: ProjectionWriter;
  private readonly entries: Value[][] = [];
  private readonly touched: Touched = { series: new Map(), subjects: new Set() };
  private readonly startedAs: string;
  private readonly startVersion: number;

  private constructor(
    readonly transaction: Transaction,
    readonly tenant: Tenant,
    readonly now: Micros,
    private readonly cache: TenantCache,
  ) {
    this.startedAs = JSON.stringify(tenant);
    this.startVersion = tenant.version;
    this.receivedAt = Math.max(now, tenant.received_at + 1);
    this.subjects = new SubjectIds(tenant, cache.subjects);
    this.policies = new PolicyIds(tenant, cache.policies);
    this.projections = new ProjectionWriter(transaction, tenant);
    this.view = new View(transaction, tenant, this.policies, EVERYTHING);
  }

  static async begin(transaction: Transaction, name: string, cache: TenantCache, clock: Clock): Promise<Commit> {
    const tenant = await lockTenant(transaction, name);
    await cache.policies.catchUp(transaction, tenant);
    return new Commit(transaction, tenant, clock(), cache);
  }

  /** The fact's subject and target must be loaded in `subjects`. */
  appendFact({ observation, occurredAt: at, body }: Fact): Reach {
    const pos = ++this.tenant.last_pos;
    const subject = this.subjects.idOf(observation.subject);
    const policy = this.policies.use(observation, pos);
    const target = observation.kind === "relation.observed" ? this.subjects.idOf(observation.data.target) : 0;
    this.entries.push([pos, ENTRY[observation.kind], subject, policy, at, observation.observation_id, body]);
    const fact: PlacedFact = { observation, subject, policy, target, at, seq: observation.source.sequence ?? -1, pos };
    return this.touch(fact, this.projections.add(fact));
  }

  /** Appends one of the runtime's own entries, and gives its position. */
  appendEntry(kind: EntryKind, body: object, subject: number | null = null): number {
    const pos = ++this.tenant.last_pos;
    this.entries.push([pos, ENTRY[kind], subject, null, null, null, JSON.stringify(body)]);
    return pos;
  }

  flush(): void {
    this.subjects.flush(this.transaction);
    this.policies.flush(this.transaction);
    if (this.entries.length > 0) this.tenant.received_at = this.receivedAt;
    this.transaction.insert(LOG, [this.tenant.id, this.receivedAt], this.entries.splice(0));
    this.projections.flush();
  }

  async rules(): Promise<readonly Rule[]> {
    const { version } = this.tenant;
    if (version !== this.startVersion) return readRules(this.view);
    if (this.cache.rules?.version !== version) this.cache.rules = { version, list: await readRules(this.view) };
    return this.cache.rules.list;
  }

  /** Judges what this commit's facts touched, once, and records the changes. */
  async judgeTouched(): Promise<Judgement[]> {
    const { series, subjects } = this.touched;
    if (series.size + subjects.size === 0 || (await this.rules()).length === 0) return [];
    return this.judge(this.touched);
  }

  async judge(touched: Touched): Promise<Judgement[]> {
    this.flush();
    const judgements = await judge(this.view, await this.rules(), touched);
    const { receivedAt } = this;
    const placed = judgements.map((one) => ({
      ...one,
      receivedAt,
      pos: this.appendEntry("transition", one.entry, one.subject),
    }));
    projectSignalEntries(this.projections, placed);
    return judgements;
  }

  end(): void {
    this.flush();
    if (JSON.stringify(this.tenant) !== this.startedAs) saveTenant(this.transaction, this.tenant);
  }

  private touch({ subject, observation }: PlacedFact, { sample, claims }: FactRows): Reach {
    if (sample) {
      const { type, id } = observation.subject;
      this.touched.series.set(seriesId(sample.series), { about: { subject, type, id }, series: sample.series });
      return { subject, series: sample.series.key };
    }
    if (!claims.some(({ slot }) => slot === SLOT.lifecycle)) return { subject, series: "none" };
    this.touched.subjects.add(subject);
    return { subject, series: "all" };
  }
}

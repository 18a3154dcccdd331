import { maskOver } from "../access/catalog.js";
import { type Policy, policyOf, type Reader } from "../access/policy.js";
import type { ReadSettings } from "../access/read-settings.js";
import { EVERYTHING, View } from "../access/view.js";
import type { BulkInsert, Transaction } from "../db/driver.js";
import type { Value } from "../db/sql.js";
import { lockTenant, saveTenant, type Tenant } from "../db/tenants.js";
import { ENTRY, ERASED, type OwnKind } from "../log/entries.js";
import type { LoggedFact } from "../log/facts.js";
import { loadReadSettings } from "../projections/read/settings.js";
import { type Remains, remainsOf } from "../protocol/control.js";
import type { Fact } from "../protocol/fact.js";
import type { EntityRef, Observation, ObservationKind } from "../protocol/observation.js";
import { withBuiltIns } from "../signals/built-in.js";
import { judge } from "../signals/evaluate/evaluate.js";
import type { Touched } from "../signals/evaluate/touched.js";
import type { Judgement } from "../signals/lifecycle/reconcile.js";
import type { Rule } from "../signals/rule.js";
import { readerOf, readRules } from "../signals/stored-rules.js";
import type { Clock, Micros } from "../util/time.js";
import type { Caches, TenantCache } from "./cache.js";
import { Changes } from "./changes.js";
import { PolicyIds, SubjectIds } from "./interning.js";
import { Projector } from "./projector.js";
import { schedule, setTimers } from "./scheduler.js";
import { SubjectPolicies } from "./subject-policies.js";

export const LOG: BulkInsert = {
  table: "log",
  shared: ["tenant"],
  columns: {
    pos: "int",
    received_at: "int",
    kind: "int",
    subject: "int",
    target: "int",
    policy: "int",
    at: "int",
    observation_id: "text",
    erased: "int",
    body: "text",
  },
};

/** A fact for the log. Only an import gives one that is erased already. */
export interface NewFact {
  id: string;
  kind: ObservationKind;
  subject: EntityRef;
  at: Micros;
  policy: Policy;
  remains: Remains;
  observation: Observation | undefined;
  erased: number;
  body: string;
}

export function newFact({ observation, occurredAt: at, body }: Fact, policy: Policy = policyOf(observation)): NewFact {
  const { observation_id: id, kind, subject } = observation;
  return { id, kind, subject, at, policy, remains: remainsOf(observation), observation, erased: ERASED.nothing, body };
}

/** One transaction of a tenant's only writer: log entries, their projections and the Signals that follow. */
export class Commit {
  /** An import sets this for each entry. */
  receivedAt: Micros;
  readonly subjects: SubjectIds;
  readonly projector: Projector;
  readonly changes: Changes;
  readonly cache: TenantCache;
  /** Sees what was last flushed. */
  readonly view: View;
  private readonly policies: PolicyIds;
  private readonly gated: SubjectPolicies;
  private readonly entries: Value[][] = [];
  private readonly timers = new Map<number, Micros>();
  private readonly atStart: Tenant;

  private constructor(
    readonly transaction: Transaction,
    readonly tenant: Tenant,
    readonly now: Micros,
    caches: Caches,
    readSettings: ReadSettings,
  ) {
    this.atStart = { ...tenant };
    this.changes = new Changes(tenant.subject_count);
    this.cache = caches.of(tenant);
    this.receivedAt = Math.max(now, tenant.received_at + 1);
    this.subjects = new SubjectIds(tenant, caches.subjectIds);
    this.policies = new PolicyIds(tenant, this.cache.policies);
    this.view = new View(transaction, tenant, this.policies, readSettings, EVERYTHING);
    this.gated = new SubjectPolicies(this.view, this.policies);
    this.projector = new Projector(transaction, this.view, (rows, fact) => {
      if (fact?.remains.gate) tenant.version++;
      this.changes.note(rows, fact);
    });
  }

  static async begin(transaction: Transaction, name: string, caches: Caches, clock: Clock): Promise<Commit> {
    const tenant = await lockTenant(transaction, name);
    return new Commit(
      transaction,
      tenant,
      clock(),
      caches,
      await caches.of(tenant).readSettingsAt(transaction, tenant),
    );
  }

  /** The fact's subject and target must be loaded in `subjects`. */
  async appendFact(fact: NewFact): Promise<LoggedFact> {
    const { id, kind, at, remains, observation, erased } = fact;
    const subjectId = this.subjects.idOf(fact.subject);
    const firstRestriction = remains.gate && this.gated.isNew(subjectId) ? remains.gate : undefined;
    if (firstRestriction || remains.corrects !== undefined) await this.flush();
    if (firstRestriction) await this.gated.open(subjectId, firstRestriction);

    const policy = this.policies.intern(fact.policy);
    const target = observation?.kind === "relation.observed" ? this.subjects.idOf(observation.data.target) : 0;
    const pos = this.record(policy, [ENTRY[kind], subjectId, target || null, policy, at, id, erased, fact.body]);
    this.gated.note(subjectId, fact.subject, policy);
    const { receivedAt } = this;
    const placed = {
      id,
      kind,
      receivedAt,
      subjectId,
      policy,
      target,
      at,
      seq: remains.seq,
      pos,
      erased,
      remains,
      observation,
      correctedAt: 0,
    };
    await this.projector.addFact(placed);
    return placed;
  }

  /** Appends one of the runtime's own entries. Only an import gives no body, for one that is erased. */
  appendEntry(kind: OwnKind, body: object | undefined, subjectId = 0, given?: Policy): number {
    const policy = given ? this.policies.intern(given) : 0;
    const erased = body ? ERASED.nothing : ERASED.all;
    const pos = this.record(policy, [
      ENTRY[kind],
      subjectId || null,
      null,
      policy || null,
      null,
      null,
      erased,
      JSON.stringify(body ?? {}),
    ]);
    if (kind === "rule" || kind === "settings") this.tenant.version++;
    if (body) this.projector.addEntry({ kind, pos, receivedAt: this.receivedAt, subjectId, policy, body });
    return pos;
  }

  async flush(): Promise<void> {
    this.subjects.flush(this.transaction);
    this.policies.flush(this.transaction);
    this.gated.flush(this.transaction);
    this.transaction.insert(LOG, [this.tenant.id], this.entries.splice(0));
    await this.projector.flush();
  }

  /** What a reader sees of what is flushed, under this commit's own policies and restrictions too. */
  async viewAs(reader: Reader): Promise<View> {
    const { transaction, tenant, policies, view, atStart } = this;
    const readSettings = tenant.version === atStart.version ? view.readSettings : await loadReadSettings(view);
    const all = (): Policy[] => Array.from({ length: tenant.policy_count }, (_, index) => view.policy(index + 1));
    const isAsCommitted = readSettings === view.readSettings && tenant.policy_count === atStart.policy_count;
    return new View(
      transaction,
      tenant,
      policies,
      readSettings,
      isAsCommitted ? this.cache.policies.maskFor(reader, readSettings) : maskOver(all(), reader, readSettings),
    );
  }

  /** Has all of a subject's Signals judged at a time, unless they are to be sooner. */
  readonly recheck = (subjectId: number, at: Micros): void => {
    this.timers.set(subjectId, Math.min(at, this.timers.get(subjectId) ?? at));
  };

  /** Judges what this commit changed, once, and records the differences. */
  async judgeChanges(): Promise<Judgement[]> {
    await this.flush();
    const touched = await this.changes.toJudge(this.view);
    if (this.changes.hasRestriction)
      for (const rule of await this.rules()) if (readerOf(rule)) schedule(this, `rule:${rule.rule_id}`);
    return touched.isEmpty ? [] : this.judge(touched);
  }

  /** On what is flushed. */
  async judge(touched: Touched): Promise<Judgement[]> {
    const { view, now, recheck } = this;
    const rules = await this.rules();
    const judgements = await judge({ view, viewAs: (reader) => this.viewAs(reader), rules, now, recheck }, touched);
    for (const { entry, subjectId } of judgements) this.appendEntry("transition", entry, subjectId);
    return judgements;
  }

  async end(): Promise<void> {
    await this.flush();
    setTimers(this, this.timers);
    if (JSON.stringify(this.tenant) !== JSON.stringify(this.atStart)) saveTenant(this.transaction, this.tenant);
  }

  private async rules(): Promise<readonly Rule[]> {
    const { view } = this;
    return this.tenant.version === this.atStart.version
      ? this.cache.rulesAt(view)
      : withBuiltIns(await readRules(view));
  }

  /** `columns` are those of the log from `kind` on. */
  private record(policy: number, columns: Value[]): number {
    const pos = ++this.tenant.last_pos;
    this.tenant.received_at = this.receivedAt;
    if (policy) this.policies.noteUse(policy, pos);
    this.entries.push([pos, this.receivedAt, ...columns]);
    return pos;
  }
}

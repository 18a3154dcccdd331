import { EVERYTHING, type View } from "../access/view.js";
import { appendFacts } from "../commands/append.js";
import { settle } from "../commands/due.js";
import { appendRule, checkRules } from "../commands/rules.js";
import type { Database } from "../db/driver.js";
import { openDatabase } from "../db/open.js";
import { exists, isIn, sql, texts } from "../db/sql.js";
import { entryAt } from "../log/entries.js";
import { factsAt, stored } from "../log/facts.js";
import type { Settings } from "../measures/definitions.js";
import { builtInRules } from "../packs/index.js";
import { SLOT } from "../projections/claim.js";
import { readFields } from "../projections/read/entities.js";
import { RECONCILER } from "../protocol/control.js";
import { SensusError } from "../protocol/errors.js";
import { type Fact, toBody } from "../protocol/fact.js";
import { LIMITS } from "../protocol/limits.js";
import type { EntityRef } from "../protocol/observation.js";
import type { SignalEntry } from "../signals/lifecycle/entry.js";
import type { Rule } from "../signals/rule.js";
import { conditionOf, ruleInputs } from "../signals/rule.js";
import { tellPast } from "../signals/titles.js";
import { Store } from "../store/store.js";
import { required } from "../util/errors.js";
import { formatTime, HOUR, type Micros } from "../util/time.js";
import type { OnProgress } from "./rebuild.js";

/** One stretch for which a Signal would have been open. */
export interface Episode {
  subject: EntityRef;
  title: string;
  opened_at: string;
  resolved_at?: string;
}

interface Place {
  pos: number;
  at: Micros;
}

/** The standing facts that a rule could read, in the order in which they happened. */
function relevantFacts(view: View, rule: Rule, settings: Settings): Promise<Place[]> {
  const { metric, roll_up_to } = rule.applies_to;
  const watched = ruleInputs(rule, { pack: view.pack, settings });
  const isWatched = sql`h.slot = ${watched?.slot ?? -1} AND ${isIn("h.name", texts(watched?.names ?? []))}`;
  const ofMetric = sql`${view.live("k")} AND k.subject = m.subject AND k.slot = ${SLOT.series} AND k.name = ${metric ?? ""} AND k.item = m.series`;
  return view.all(sql`
    SELECT h.pos, h.at FROM history h ${entryAt(view, "h.pos")}
    WHERE ${view.sees("h")} AND (${isWatched} OR h.slot = ${roll_up_to ? SLOT.relation : -1}
      OR (h.slot = ${SLOT.attribute} AND replace(l.body, '"lifecycle"', '') <> l.body))
    UNION ALL
    SELECT m.pos, m.at FROM samples m WHERE ${view.sees("m")} AND (${metric ?? ""} = '*' OR ${exists("claims", "k", ofMetric)})
    ORDER BY 2, 1`);
}

/**
 * Loads facts for the replay without their access, since the reader's view has already filtered them. A sync's deletion
 * is kept only if the entity is still deleted.
 */
async function loadFacts(view: View, places: readonly Place[]): Promise<Fact[]> {
  const facts = (
    await factsAt(
      view,
      places.map(({ pos }) => pos),
    )
  )
    .map(stored)
    .sort((a, b) => a.at - b.at || a.pos - b.pos);
  const sweeps = facts.filter(({ remains }) => remains.source.system === RECONCILER.system);
  const fieldsOf = await readFields(
    view,
    sweeps.map(({ subjectId }) => subjectId),
    SLOT.lifecycle,
    SLOT.lifecycle,
  );
  return facts
    .filter((fact) => !sweeps.includes(fact) || fieldsOf(fact.subjectId).deleted)
    .map(({ observation: { access, labels, ...observation }, at }) => ({
      observation,
      occurredAt: at,
      body: toBody(observation),
    }));
}

interface Rehearsed extends Pick<Episode, "opened_at" | "resolved_at"> {
  entry: SignalEntry;
  at: Micros;
}

async function readEpisodes(view: View): Promise<Rehearsed[]> {
  const rows = await view.all<{ received_at: Micros; body: string }>(sql`
    SELECT t.received_at, l.body FROM transitions t ${entryAt(view, "t.pos")} WHERE ${view.live("t")} ORDER BY t.pos`);
  const episodes = new Map<string, Rehearsed>();
  for (const { received_at, body } of rows) {
    const entry: SignalEntry = JSON.parse(body);
    const { signal_id, episode, status } = entry;
    const key = `${signal_id} ${episode}`;
    // The time is cut to milliseconds, because a commit's time may be a few microseconds after its fact's.
    const time = formatTime(received_at - (received_at % 1000));
    const known = episodes.get(key) ?? { entry, at: received_at, opened_at: time };
    episodes.set(key, status === "resolved" ? { ...known, resolved_at: time } : known);
  }
  return [...episodes.values()];
}

/** A runtime in memory, whose clock follows the facts. */
class Rehearsal {
  now: Micros = 0;
  readonly store: Store;

  constructor(
    database: Database,
    readonly tenant: string,
  ) {
    this.store = new Store(database, () => this.now, 0);
  }

  /** Lets each timer fire at its own time. */
  async passTimeUntil(time: Micros): Promise<void> {
    for (;;) {
      const next = await this.store.read(this.tenant, EVERYTHING, (view) =>
        view.first<{ due_at: Micros }>(
          sql`SELECT d.due_at FROM due_by_time d WHERE ${view.own("d")} ORDER BY d.due_at LIMIT 1`,
        ),
      );
      if (!next || next.due_at > time) break;
      this.now = Math.max(this.now, next.due_at);
      await settle(this.store, this.tenant);
    }
    this.now = Math.max(this.now, time);
  }
}

/** Takes the facts of the next commit: those of one instant, or of one day if the rule judges only whole days. */
function nextCommit(facts: Fact[], waitsForDayEnd: boolean): Fact[] {
  const stretchOf = ({ occurredAt }: Fact): number =>
    waitsForDayEnd ? Math.floor(occurredAt / (24 * HOUR)) : occurredAt;
  const end = facts.findIndex((fact) => stretchOf(fact) !== stretchOf(facts[0] as Fact));
  return facts.splice(0, end < 0 ? facts.length : end);
}

/**
 * Finds what a rule would have raised if the facts that the view shows had arrived as they happened. It stores nothing.
 */
export async function backtest(
  view: View,
  rule: Rule,
  settings: Settings,
  now: Micros,
  onProgress: OnProgress = () => {},
): Promise<Episode[]> {
  const { judges, waitsForDayEnd = false } = conditionOf(rule);
  if (judges === "sources")
    throw new SensusError(
      "INVALID_ARGUMENT",
      `${rule.condition.kind} rests on deliveries and not on facts, so it has no backtest.`,
    );
  checkRules([rule], { pack: view.pack, settings }, 1);
  const places = await relevantFacts(view, rule, settings);
  const total = places.length;
  const rehearsal = new Rehearsal(await openDatabase({ path: ":memory:" }), view.tenant.name);
  const { store, tenant } = rehearsal;

  try {
    rehearsal.now = places[0]?.at ?? now;
    await store.write(tenant, async (commit) => {
      commit.appendEntry("settings", { ...settings, default_access: { classification: "public" }, sources: undefined });
      for (const builtIn of builtInRules())
        appendRule(commit, { rule_id: builtIn.rule_id, rule: { ...builtIn, enabled: false } });
      appendRule(commit, { rule_id: rule.rule_id, rule: { ...rule, enabled: true } });
    });
    while (places.length > 0) {
      const facts = await loadFacts(view, places.splice(0, LIMITS.batchObservations));
      while (facts.length > 0) {
        const together = nextCommit(facts, waitsForDayEnd);
        await rehearsal.passTimeUntil((together[0]?.occurredAt ?? 0) - 1);
        rehearsal.now = Math.max(rehearsal.now, together.at(-1)?.occurredAt ?? 0);
        await store.share(tenant, appendFacts, together);
      }
      onProgress(total - places.length, total);
    }
    await rehearsal.passTimeUntil(now);
    const episodes = await store.read(tenant, EVERYTHING, readEpisodes);
    // The rehearsal has only the facts that the rule reads, so the names come from the real view.
    const told = await tellPast(view, episodes);
    return episodes.map(({ entry, at, ...times }, index) => ({
      subject: entry.subject,
      title: required(told[index], "an episode").title,
      ...times,
    }));
  } finally {
    await store.close();
  }
}

import { sourceKey } from "../access/policy.js";
import { sql } from "../db/sql.js";
import { ERASED } from "../log/entries.js";
import { newestFirst, type StoredFact, stored, toLoggedFact } from "../log/facts.js";
import { CORRECTED, RUNTIME_ID_PREFIX } from "../protocol/control.js";
import { type Fact, parseFact } from "../protocol/fact.js";
import type { SourceRef } from "../protocol/observation.js";
import type { Commit } from "../store/commit.js";
import { digest } from "../util/json.js";
import { formatTime, type Micros } from "../util/time.js";
import { searchLog } from "./erasure/rewrite.js";
import { logKeyOf } from "./log-keys.js";

/** These are the facts that a producer dates by its own clock, because its source only shows how things are now. */
function isStanding({ kind, observation }: StoredFact): boolean {
  return kind === "entity.observed" || kind === "relation.observed" || logKeyOf(observation) !== undefined;
}

/**
 * Gives the facts that move a source's future statements to the present.
 *
 * The latest fact wins, so what was said while the clock was a year ahead would overrule every change for a year. Each
 * such fact is superseded by a copy that is dated `now`. The copies keep their order, so the same ones win as before,
 * and what the producer remembers having said is still true.
 */
export async function redatedFacts(commit: Commit, source: SourceRef, now: Micros): Promise<Fact[]> {
  const future: StoredFact[] = [];
  const mayBeOne = sql`l.observation_id IS NOT NULL AND l.erased = ${ERASED.nothing} AND l.at > ${now}`;
  for await (const rows of searchLog(commit, mayBeOne))
    future.push(
      ...rows
        .map((row) => stored(toLoggedFact(commit.view, row)))
        .filter(
          (fact) => !fact.correctedAt && sourceKey(fact.remains.source) === sourceKey(source) && isStanding(fact),
        ),
    );
  const times = { occurred_at: formatTime(now), observed_at: formatTime(now) };
  return future
    .sort((a, b) => newestFirst(b, a))
    .flatMap(({ id, observation }) => {
      const copy = { ...observation, ...times, observation_id: `${RUNTIME_ID_PREFIX}redated/${digest(id, 24)}` };
      const attributes = {
        target_observation_id: id,
        disposition: "superseded",
        replacement_observation_id: copy.observation_id,
      };
      const correction = { kind: "event.occurred", data: { type: CORRECTED, attributes } };
      return [
        parseFact(copy),
        parseFact({ ...copy, ...correction, observation_id: `${copy.observation_id}/correction` }),
      ];
    });
}

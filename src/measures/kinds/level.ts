import { z } from "zod";
import { newestFirst } from "../../log/facts.js";
import type { Sample } from "../../projections/read/samples.js";
import type { Pack } from "../../protocol/pack.js";
import { nameText } from "../../protocol/schema.js";
import { distinct } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import { ALL_TIME } from "../../util/time.js";
import type { Calendar } from "../calendar.js";
import type { Interval } from "../intervals/bounds.js";
import { boundsShape, checkBounds, inputsOf, triggersOf } from "../intervals/bounds.js";
import { readIntervals, subjectsRunningSince, withoutAbandoned } from "../intervals/read.js";
import type { Measure, MeasureKind } from "../measure.js";

const schema = z
  .strictObject({
    kind: z.literal("level"),
    metric: nameText,
    unit: nameText.default("count"),
    least_change: z.number().min(0).optional(),
    ...boundsShape,
  })
  .superRefine(checkBounds);

/** The count at each of some rising times. A sample cites the last start or stop before it, or else the first of all. */
function levelsOf(intervals: readonly Interval[], times: readonly Micros[]): Sample[] {
  const moves = intervals
    .flatMap(({ start, end }) => [{ step: start, by: 1 }, ...(end ? [{ step: end, by: -1 }] : [])])
    .sort((a, b) => newestFirst(b.step, a.step));
  let [level, next] = [0, 0];
  return times.flatMap((time) => {
    for (let move = moves[next]; move && move.step.at <= time; move = moves[++next]) level += move.by;
    const step = moves[Math.max(next - 1, 0)]?.step;
    return step ? { subjectId: step.subjectId, at: time, seq: 0, pos: step.pos, value: level, aggregated: 0 } : [];
  });
}

function createLevel(definition: z.output<typeof schema>, _calendar: Calendar, pack: Pack): Measure {
  const nothing = async (): Promise<Map<number, never[]>> => new Map();
  return {
    metric: definition.metric,
    unit: definition.unit,
    inputs: inputsOf(pack, definition),
    triggers: triggersOf(pack, definition),
    exceptTypes: definition.except_types,
    dimensions: [],
    leastChange: definition.least_change ?? 1,
    readNewest: nothing,
    readSamples: nothing,
    readValues: nothing,
    async readLevels(view, pools, times) {
      const live = await subjectsRunningSince(view, definition, distinct(pools.flat()), times[0] ?? ALL_TIME.to);
      const isLive = new Set(live);
      // A pool in which all is long done still has a level of 0, and one of its subjects gives that a fact to cite.
      const idle = pools.flatMap((pool) => (pool.some((subjectId) => isLive.has(subjectId)) ? [] : pool.slice(0, 1)));
      const intervals = await withoutAbandoned(view, await readIntervals(view, definition, [...live, ...idle]));
      return pools.map((pool) =>
        levelsOf(
          pool.flatMap((subjectId) => intervals.get(subjectId) ?? []),
          times,
        ),
      );
    },
  };
}

/** How many subjects are between a start and a stop at a time, such as the changes that are open. */
export const level = { schema, create: createLevel } satisfies MeasureKind<typeof schema>;

import { z } from "zod";
import { newestFirst, observationIdsAt } from "../log/facts.js";
import { AGGREGATIONS, aggregate } from "../measures/aggregation.js";
import type { Series } from "../measures/series.js";
import { factsOf, readSeries, samplesIn } from "../measures/series.js";
import { hasDimensions, type Sample } from "../projections/read/samples.js";
import type { BucketItem, ComparisonRow } from "../protocol/answers/compare.js";
import { compareAnswerSchema } from "../protocol/answers/compare.js";
import { LIMITS } from "../protocol/limits.js";
import { observationRef } from "../protocol/refs.js";
import { dimensionsSchema, nameText, spanText } from "../protocol/schema.js";
import { distinct, groupBy } from "../util/collections.js";
import { required } from "../util/errors.js";
import { canonicalJson, ownValue } from "../util/json.js";
import { difference } from "../util/numbers.js";
import { formatTime, parseSpan, type Window } from "../util/time.js";
import { entityArgument, readWindow, windowArgument } from "./arguments.js";
import { derivationRef } from "./derivation.js";
import { shortKey } from "./page.js";
import { readScope } from "./scope.js";
import { defineTool } from "./tool.js";

/** Up to this many samples are cited one by one; more get one derivation ref. */
const CITED_SAMPLES = 4;

interface Row {
  group: ComparisonRow["group"];
  unit: string;
  current: Sample[];
  baseline: Sample[];
}

/**
 * Ends a window just before the other begins, if they adjoin, so that a sample on the border counts only in the later
 * one.
 */
function before(window: Window, other: Window): Window {
  return window.to === other.from && window.from < other.to ? { from: window.from, to: window.to - 1 } : window;
}

/** Splits each row's samples into buckets. Buckets are counted from 1970 in UTC, and empty ones are left out. */
function inBuckets(rows: readonly Row[], span: string): { row: Row; from: number; samples: Sample[] }[] {
  const length = required(parseSpan(span), "a span");
  return rows.flatMap((row) => {
    const once = new Map([...row.baseline, ...row.current].map((sample) => [sample.pos, sample]));
    return Array.from(
      groupBy(once.values(), ({ at }) => Math.floor(at / length) * length),
      ([from, samples]) => ({ row, from, samples }),
    );
  });
}

export const compare = defineTool({
  name: "compare",
  description:
    "Compare a metric between two windows, over a scope and all that it owns or contains. One row for each group and " +
    "unit; units are never mixed. A window with no samples gives null.",
  positional: "metric",
  input: {
    metric: nameText,
    scope: entityArgument.optional().describe("An id, name or key, or {type,id}. Default: everything"),
    current: windowArgument.describe('RFC 3339 times, or spans back from now ("7d")'),
    baseline: windowArgument.describe('Likewise, such as {"from":"14d","to":"7d"}'),
    aggregation: z.enum(AGGREGATIONS).default("average"),
    group_by: z.array(nameText).max(LIMITS.groupByKeys).optional().describe("Dimension names"),
    filters: dimensionsSchema.optional().describe("Dimension values to keep"),
    bucket: spanText.optional().describe('Also give the values over time, in steps such as "1d"'),
  },
  output: compareAnswerSchema,

  async answer({ view, page, now }, args) {
    const { metric, aggregation, filters, group_by = [] } = args;
    const asked = {
      current: readWindow("current", args.current, now),
      baseline: readWindow("baseline", args.baseline, now),
    };
    const windows = [before(asked.current, asked.baseline), before(asked.baseline, asked.current)];
    const { within, ref: scope, caveat } = await readScope(view, args.scope, windows);
    const series = (await readSeries(view, within, metric)).filter((one) => hasDimensions(one, filters));
    const [current, baseline] = await Promise.all(
      windows.map(async (window) => groupBy(await samplesIn(view, series, window), (sample) => sample.seriesIndex)),
    );

    const groupOf = ({ dimensions }: Series): Row["group"] =>
      Object.fromEntries(group_by.map((key) => [key, ownValue(dimensions, key) ?? null]));
    const byGroup = groupBy(series.entries(), ([, one]) => canonicalJson([one.unit, groupOf(one)]));
    const rows = Array.from(
      byGroup.values(),
      (members): Row => ({
        group: groupOf(members[0][1]),
        unit: members[0][1].unit,
        current: members.flatMap(([index]) => current?.get(index) ?? []),
        baseline: members.flatMap(([index]) => baseline?.get(index) ?? []),
      }),
    ).filter((row) => row.current.length + row.baseline.length > 0);

    const keyOf = ({ group, unit }: Row): string[] => [...group_by.map((key) => shortKey(group[key])), unit];
    const sections = await page.section("results", async (after) => {
      const slice = page.slice(rows, keyOf, after);
      const cited = (row: Row): number[] =>
        row.current.length + row.baseline.length > CITED_SAMPLES
          ? []
          : distinct(
              [...row.current, ...row.baseline]
                .sort(newestFirst)
                .flatMap(factsOf)
                .map(({ pos }) => pos),
            );
      const idAt = await observationIdsAt(view, slice.items.flatMap(cited));
      return slice.show((row): ComparisonRow => {
        const { group, unit } = row;
        const values = { current: aggregate(row.current, aggregation), baseline: aggregate(row.baseline, aggregation) };
        const observations = cited(row).map((pos) => observationRef(view.tenant.name, idAt(pos)));
        return {
          group,
          ...values,
          ...(values.current === null || values.baseline === null
            ? { delta: null, delta_percent: null }
            : difference(values.current, values.baseline)),
          current_sample_count: row.current.length,
          baseline_sample_count: row.baseline.length,
          unit,
          evidence:
            observations.length > 0
              ? observations
              : [derivationRef({ metric, unit, scope, where: { ...filters, ...group }, windows })],
        };
      });
    });
    const buckets =
      args.bucket === undefined
        ? []
        : await page.section("buckets", (after) =>
            page
              .slice(inBuckets(rows, args.bucket as string), ({ row, from }) => [...keyOf(row), from], after)
              .show(
                ({ row: { group, unit }, from, samples }): BucketItem => ({
                  group: group_by.length > 0 ? group : undefined,
                  from: formatTime(from),
                  value: aggregate(samples, aggregation),
                  count: samples.length,
                  unit,
                }),
              ),
          );
    return { head: { ...caveat }, sections: [...sections, ...buckets] };
  },
});

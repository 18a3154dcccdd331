import { z } from "zod";
import { observationIdsAt } from "../../log/facts.js";
import { AGGREGATIONS } from "../../measures/aggregation.js";
import { isLevel, readSeries, seriesCoveredFrom, withDimensions } from "../../measures/series.js";
import { coveredPart } from "../../projections/read/coverage.js";
import type { BucketItem, ComparisonRow } from "../../protocol/answers/compare.js";
import { compareAnswerSchema } from "../../protocol/answers/compare.js";
import { LIMITS } from "../../protocol/limits.js";
import { observationRef } from "../../protocol/refs.js";
import { dimensionsSchema, nameText, spanText } from "../../protocol/schema.js";
import { difference } from "../../util/numbers.js";
import { formatTime, type Window } from "../../util/time.js";
import { entityArgument, readWindow, windowArgument } from "../arguments.js";
import { derivationRef } from "../derivation.js";
import { shortKey } from "../page.js";
import { readScope } from "../scope.js";
import { defineTool } from "../tool.js";
import type { ComparedRow } from "./rows.js";
import { citedPositions, readBucket, readRows, SIDES } from "./rows.js";

/** An empty window, which stands in a ref for one that is not covered. */
const NO_TIME: Window = { from: 0, to: -1 };

/** Ends a window just before the other begins, if they adjoin, so that a sample on the border counts only in the later. */
function before(window: Window, other: Window): Window {
  return window.to === other.from && window.from < other.to ? { from: window.from, to: window.to - 1 } : window;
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
    const [current, baseline] = [readWindow("current", args.current, now), readWindow("baseline", args.baseline, now)];
    const asked = { current: before(current, baseline), baseline: before(baseline, current) };
    const bucketLength = args.bucket === undefined ? undefined : readBucket(args.bucket, [current, baseline], now);
    const {
      within,
      ref: scope,
      caveat,
    } = await readScope(view, args.scope, isLevel(view, metric) ? undefined : [current, baseline]);
    const series = withDimensions(await readSeries(view, within, metric), filters);
    const covered = await seriesCoveredFrom(view, series, Math.min(current.from, baseline.from));
    const windows = { current: coveredPart(asked.current, covered), baseline: coveredPart(asked.baseline, covered) };
    const rows = await readRows(view, series, { windows, groupBy: group_by, bucketLength, now });

    const keyOf = ({ group, unit }: ComparedRow): string[] => [...group_by.map((key) => shortKey(group[key])), unit];
    // A total over part of a window cannot be set against one over a whole window.
    const isComparable = covered === undefined || (aggregation !== "count" && aggregation !== "sum");
    const sections = await page.section("results", async (after) => {
      const slice = page.slice(rows, keyOf, after);
      const idAt = await observationIdsAt(view, slice.items.flatMap(citedPositions));
      return slice.show((row): ComparisonRow => {
        const { group, unit } = row;
        const aggregates = {
          current: row.current.aggregate(aggregation),
          baseline: row.baseline.aggregate(aggregation),
        };
        const [current = null, baseline = null] = SIDES.map((side) => (windows[side] ? aggregates[side].value : null));
        const bounds = SIDES.filter((side) => aggregates[side].isLowerBound);
        const observations = citedPositions(row).map((pos) => observationRef(view.tenant.name, idAt(pos)));
        const selection = {
          metric,
          unit,
          scope,
          where: { ...filters, ...group },
          windows: SIDES.map((side) => windows[side] ?? NO_TIME),
        };
        return {
          group,
          current,
          baseline,
          ...(current === null || baseline === null || !isComparable
            ? { delta: null, delta_percent: null }
            : difference(current, baseline)),
          current_sample_count: row.current.count,
          baseline_sample_count: row.baseline.count,
          open: row.current.open || undefined,
          baseline_open: row.baseline.open || undefined,
          at_least: bounds.length > 0 ? bounds : undefined,
          unit,
          evidence: observations.length > 0 ? observations : [derivationRef(selection)],
        };
      });
    });
    const steps = rows.flatMap((row) => Array.from(row.buckets, ([from, values]) => ({ row, from, values })));
    const buckets =
      bucketLength === undefined
        ? []
        : await page.section("buckets", (after) =>
            page
              .slice(steps, ({ row, from }) => [...keyOf(row), from], after)
              .show(
                ({ row: { group, unit }, from, values }): BucketItem => ({
                  group: group_by.length > 0 ? group : undefined,
                  from: formatTime(from),
                  value: values.aggregate(aggregation).value,
                  count: values.count,
                  open: values.open || undefined,
                  unit,
                }),
              ),
          );
    return {
      head: { ...caveat, covered_from: covered === undefined ? undefined : formatTime(covered) },
      sections: [...sections, ...buckets],
    };
  },
});

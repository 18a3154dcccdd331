import { observationIdsAt } from "../../log/facts.js";
import type { Aggregation } from "../../measures/aggregation.js";
import { Values } from "../../measures/aggregation.js";
import type { BucketItem, CompareAnswer, ComparisonRow } from "../../protocol/answers/compare.js";
import { observationRef } from "../../protocol/refs.js";
import type { Key } from "../../util/collections.js";
import { distinct } from "../../util/collections.js";
import { difference, rounded } from "../../util/numbers.js";
import type { SampleSelection } from "../derivation.js";
import { derivationRef } from "../derivation.js";
import type { Section } from "../page.js";
import { shortKey } from "../page.js";
import type { ToolContext } from "../tool.js";
import type { Bucketing } from "./buckets.js";
import { checkBucketCount, isWhole, stepsIn } from "./buckets.js";
import type { Compared, ComparedRow, Comparing } from "./rows.js";
import { citedPositions, SIDES, windowsOf } from "./rows.js";

/** All that is needed to show a comparison. */
export interface Showing extends Compared, Pick<Comparing, "asked" | "groupBy"> {
  aggregation: Aggregation | "last";
  selection: SampleSelection;
  /** Lean rows share one evidence ref, which costs more tokens than all the rest of a row, and come largest first. */
  isLean: boolean;
}

function keyOf({ groupBy, isLean, aggregation }: Showing, { group, unit, current }: ComparedRow): Key {
  const size = isLean ? [-(current.aggregate(aggregation).value ?? -Number.MAX_VALUE)] : [];
  return [...size, ...groupBy.map((key) => shortKey(group[key] ?? null)), unit];
}

function figuresOf(showing: Showing, row: ComparedRow): ComparisonRow {
  const { aggregation, windows, asked, coveredFrom, isLean, selection } = showing;
  const aggregates = { current: row.current.aggregate(aggregation), baseline: row.baseline.aggregate(aggregation) };
  const [current = null, baseline = null] = SIDES.map((side) => (windows[side] ? aggregates[side].value : null));
  const bounds = SIDES.filter((side) => aggregates[side].isLowerBound);
  // A total over part of a window cannot be set against one over a whole window.
  const isComparable = coveredFrom === undefined || (aggregation !== "count" && aggregation !== "sum");
  const { delta = null, delta_percent: percent = null } =
    current === null || baseline === null || !isComparable ? {} : difference(current, baseline);
  const hasCounts = aggregation !== "last" && !(isLean && selection.event);
  return {
    group: row.group,
    current,
    ...(asked.baseline && { baseline, delta, delta_percent: isLean && percent !== null ? rounded(percent) : percent }),
    current_sample_count: hasCounts ? row.current.count : undefined,
    baseline_sample_count: hasCounts && asked.baseline ? row.baseline.count : undefined,
    open: row.current.open || undefined,
    baseline_open: row.baseline.open || undefined,
    at_least: bounds.length > 0 ? bounds : undefined,
    unit: row.unit,
  };
}

export function resultsSection({ view, page }: ToolContext<CompareAnswer>, showing: Showing): Promise<Section[]> {
  const { rows, selection, isLean } = showing;
  return page.section("results", async (after) => {
    const slice = page.slice(rows, (row) => keyOf(showing, row), after);
    if (isLean) return slice.show((row) => figuresOf(showing, row));
    const idAt = await observationIdsAt(view, slice.items.flatMap(citedPositions));
    return slice.show((row): ComparisonRow => {
      const observations = citedPositions(row).map((pos) => observationRef(view.tenant.name, idAt(pos)));
      const unit = selection.event ? undefined : row.unit;
      const all = derivationRef({ ...selection, unit, where: { ...selection.where, ...row.group } });
      return { ...figuresOf(showing, row), evidence: observations.length > 0 ? observations : [all] };
    });
  });
}

export function bucketsSection(
  { page, now }: ToolContext<CompareAnswer>,
  showing: Showing,
  bucketing: Bucketing,
): Promise<Section[]> {
  const { rows, aggregation, groupBy, selection } = showing;
  const windows = windowsOf(showing.windows);
  // A metric's steps of a fixed span are only those that have samples, and each says all about itself.
  const isRegular = bucketing.followsCalendar || selection.event !== undefined;
  const filled = distinct(rows.flatMap(({ buckets }) => [...buckets.keys()]));
  const everyStep = isRegular && aggregation === "count" ? stepsIn(bucketing, windows, filled, now) : undefined;
  if (everyStep) checkBucketCount(everyStep.length * rows.length);
  const steps = rows.flatMap((row) => {
    const key = keyOf(showing, row);
    return (everyStep ?? [...row.buckets.keys()]).map((from) => ({ row, from, key: [...key, from] }));
  });
  const hasUnit = !isRegular || distinct(rows.map(({ unit }) => unit)).length > 1;
  const hasCount = !isRegular || (aggregation !== "count" && aggregation !== "last");
  return page.section("buckets", (after) =>
    page
      .slice(steps, ({ key }) => key, after)
      .show(({ row, from }): BucketItem => {
        const [values, to] = [row.buckets.get(from) ?? new Values(), bucketing.next(from) - 1];
        const needed = { from: aggregation === "last" ? to : from, to };
        return {
          group: groupBy.length > 0 ? row.group : undefined,
          from: bucketing.format(from),
          value: values.aggregate(aggregation).value,
          count: hasCount ? values.count : undefined,
          open: values.open || undefined,
          unit: hasUnit ? row.unit : undefined,
          partial: isRegular && !isWhole(needed, windows, now) ? true : undefined,
        };
      }),
  );
}

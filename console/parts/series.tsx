import type { JSX } from "preact";
import type { Signal } from "../../src/protocol/answers/signal.js";
import type { Rule } from "../../src/signals/rule.js";
import { words } from "../format.js";
import { useTool } from "../load.js";
import { adjust } from "../route.js";
import { Card, Select, Show } from "./basics.js";
import { Chart, type ValuedBucket } from "./chart.js";

const HOUR_MS = 3_600_000;
const RANGES = {
  "1d": ["A day", 1 / 6, "10 minutes"],
  "7d": ["A week", 1, "hour"],
  "30d": ["A month", 6, "6 hours"],
  "90d": ["Three months", 24, "day"],
} as const;

/** Picks the statistic that the rule goes by, so that the chart shows the points which raised the Signal. */
function statisticOf({ condition }: Rule, isShift: boolean): [aggregation: string, name: string] {
  if (isShift) return ["p50", "Median"];
  const isDown =
    ("operator" in condition && condition.operator.startsWith("lt")) ||
    ("direction" in condition && condition.direction === "decrease");
  return isDown ? ["min", "Lowest"] : ["max", "Highest"];
}

/**
 * Finds when a threshold was first crossed. The Signal cites only its newest samples, so we go back through the buckets
 * to the start of their run.
 */
function startOfBreach({ condition }: Rule, buckets: readonly ValuedBucket[], latest: number): number {
  if (!("operator" in condition)) return latest;
  const { operator, value: threshold } = condition;
  const passes = ({ value }: ValuedBucket): boolean =>
    value === threshold ? operator.endsWith("e") : value > threshold === operator.startsWith("g");
  const upToThen = buckets.filter(({ from }) => Date.parse(from) <= latest);
  const first = upToThen[upToThen.findLastIndex((bucket) => !passes(bucket)) + 1];
  return first ? Date.parse(first.from) : latest;
}

/** Charts a Signal's series around its onset. */
export function Series({
  signal,
  onset,
  range: chosen,
}: {
  signal: Signal;
  onset: number;
  range: string | undefined;
}): JSX.Element {
  const { series, change, subject } = signal;
  const rule = signal.detection.definition as Rule;
  const isShift = signal.detection.method === "statistical";
  const ranges = Object.entries(RANGES);
  const [range, [, hours, period]] =
    ranges.find(([key]) => key === chosen) ?? (isShift ? ["90d", RANGES["90d"]] : ["7d", RANGES["7d"]]);
  const [aggregation, statistic] = statisticOf(rule, isShift);
  const time = (sign: number): string =>
    new Date(onset + sign * Number.parseInt(range, 10) * 24 * HOUR_MS).toISOString();
  const loaded = useTool(
    "compare",
    {
      metric: series?.metric,
      filters: series?.dimensions,
      scope: subject,
      baseline: { from: time(-1), to: time(0) },
      current: { from: time(0), to: time(1) },
      aggregation,
      bucket: `${hours * 60}m`,
    },
    { firstPages: 3 },
  );
  const threshold = "operator" in rule.condition ? { label: "Threshold", value: rule.condition.value } : undefined;
  const level =
    threshold ?? (change?.baseline === undefined ? undefined : { label: "Baseline", value: change.baseline });
  const buckets = (loaded.data?.buckets ?? []).filter((bucket): bucket is ValuedBucket => bucket.value !== null);
  const choice = (
    <Select
      label="Range"
      value={range}
      options={ranges.map(([key, [label]]) => [key, label])}
      onChoose={(key) => adjust({ range: key })}
    />
  );
  return (
    <Card title="The series" aside={choice}>
      <Show loaded={loaded}>
        {() => (
          <Chart
            buckets={buckets.filter(({ unit }) => unit === change?.unit)}
            level={level}
            onset={startOfBreach(rule, buckets, Math.floor(onset / (hours * HOUR_MS)) * hours * HOUR_MS)}
            description={`${statistic} ${words(series?.metric ?? "")} each ${period}`}
          />
        )}
      </Show>
    </Card>
  );
}

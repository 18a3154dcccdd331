import { scaleLinear, scaleUtc } from "d3-scale";
import type { JSX } from "preact";
import type { BucketItem } from "../../src/protocol/answers/compare.js";
import { amount, dateTime, plural, quantity } from "../format.js";
import { useWidth } from "./width.js";

const HEIGHT = 260;
const MARGIN = { top: 22, right: 12, bottom: 26, left: 46 };
const DAY_MS = 86_400_000;

export type ValuedBucket = BucketItem & { value: number };

interface Plot {
  buckets: readonly ValuedBucket[];
  /** The chart draws a horizontal line at this level, which is the baseline or a threshold. */
  level: { label: string; value: number } | undefined;
  onset: number;
  description: string;
}

/** The ticks are in UTC, as the buckets are. */
function tickText(time: Date): string {
  const isDay = +time % DAY_MS === 0;
  return time.toLocaleString(
    undefined,
    isDay ? { month: "short", day: "numeric", timeZone: "UTC" } : { timeStyle: "short" },
  );
}

export function Chart({ buckets, level, onset, description }: Plot): JSX.Element {
  const [ref, width] = useWidth();
  const points = buckets.map((bucket) => ({ ...bucket, at: Date.parse(bucket.from) }));
  const [times, values] = [
    [onset, ...points.map(({ at }) => at)],
    [0, level?.value ?? 0, ...points.map(({ value }) => value)],
  ];
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const padding = Math.max((last - first) * 0.03, 600_000);
  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = scaleUtc([first - padding, last + padding], [MARGIN.left, right]);
  const y = scaleLinear([Math.min(...values), Math.max(...values) || 1], [bottom, MARGIN.top]).nice(5);
  const isLate = x(onset) > right - 50;
  return (
    <div ref={ref} class="drawing">
      {width > 0 && (
        <svg class="chart" width={width} height={HEIGHT} role="img" aria-label={description}>
          <rect class="since" x={x(onset)} y={MARGIN.top} width={right - x(onset)} height={bottom - MARGIN.top} />
          {y.ticks(5).map((tick) => (
            <g key={tick}>
              <line class="grid" x1={MARGIN.left} x2={right} y1={y(tick)} y2={y(tick)} />
              <text x={MARGIN.left - 8} y={y(tick) + 4} text-anchor="end">
                {Math.abs(tick) < 1e4 ? amount(tick) : y.tickFormat(5, "~s")(tick)}
              </text>
            </g>
          ))}
          {x.ticks(Math.max(width / 110, 2)).map((tick) => (
            <text key={+tick} x={x(tick)} y={HEIGHT - 6} text-anchor="middle">
              {tickText(tick)}
            </text>
          ))}
          <line class="onset" x1={x(onset)} x2={x(onset)} y1={MARGIN.top - 14} y2={bottom} />
          <text
            class="onset"
            x={x(onset) + (isLate ? -6 : 6)}
            y={MARGIN.top - 6}
            text-anchor={isLate ? "end" : "start"}
          >
            Onset
          </text>
          {level && <line class="level" x1={MARGIN.left} x2={right} y1={y(level.value)} y2={y(level.value)} />}
          <polyline points={points.map(({ at, value }) => `${x(at)},${y(value)}`).join(" ")} />
          {points.map(({ at, value, unit, count }) => (
            <circle
              key={at}
              class={at >= onset ? "after" : ""}
              cx={x(at)}
              cy={y(value)}
              r={width / points.length > 7 ? 3.5 : 2.25}
            >
              <title>{`${dateTime(at)}: ${quantity(value, unit)}${count === undefined ? "" : `, of ${plural(count, "sample")}`}`}</title>
            </circle>
          ))}
        </svg>
      )}
      <p class="legend">
        <span class="series">{description}</span>
        {level && (
          <span class="level">
            {level.label}: {quantity(level.value, buckets[0]?.unit)}
          </span>
        )}
      </p>
    </div>
  );
}

/** Rounds away floating-point noise, so that 0.15 − 0.1 is exactly 0.05 and meets a threshold of a 50% rise. */
export function tidy(value: number): number {
  return Number.isInteger(value) ? value : Number(value.toPrecision(12));
}

export interface Difference {
  delta: number;
  delta_percent: number | null;
}

/** The percentage is of the absolute baseline, so its sign is the direction: −10 to −2 is +80%. */
export function difference(current: number, baseline: number): Difference {
  const delta = tidy(current - baseline);
  return { delta, delta_percent: baseline === 0 ? null : tidy((delta / Math.abs(baseline)) * 100) };
}

/** Rounds an estimate to three significant digits, since more would suggest a precision that it lacks. */
export function rounded(value: number): number {
  return Number(value.toPrecision(3));
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Drops binary noise: 0.15 − 0.1 is 0.05, and so counts as a rise of 50%. */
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

/** For estimates, which deserve no more than three digits. */
export function rounded(value: number): number {
  return Number(value.toPrecision(3));
}

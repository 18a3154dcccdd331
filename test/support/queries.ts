export const is = (field: string, value: unknown, op = "eq") => ({ field, op, value });
export const lacks = (field: string) => is(field, false, "exists");
export const keys = (items: { key: string }[]) => items.map(({ key }) => key).sort();

export function tally(values: unknown[]) {
  return Object.fromEntries([...new Set(values)].map((one) => [one, values.filter((value) => value === one).length]));
}

import type { GroupItem } from "../../protocol/answers/query.js";
import { LIMITS } from "../../protocol/limits.js";
import { invalidArgument } from "../../protocol/schema.js";
import { distinct, type Key, remembered } from "../../util/collections.js";
import { canonicalJson } from "../../util/json.js";
import { shortKey } from "../page.js";

/** Each different member of a list counts. A missing value and an empty list count under `null`. */
function membersOf(value: unknown): string[] {
  const members = Array.isArray(value) ? value : [value];
  return members.length > 0 ? distinct(members.map((member) => canonicalJson(member ?? null))) : ["null"];
}

/** Counts rows, in all and by the values of some fields. */
export class GroupCounter {
  total = 0;
  private readonly counts = new Map<string, { values: readonly string[]; count: number }>();

  constructor(readonly fields: readonly string[]) {}

  /** Counts one row, which has these values for the fields. */
  add(values: readonly unknown[]): void {
    this.total++;
    if (values.length > 0) this.addUnder([], values.map(membersOf));
  }

  private addUnder(values: readonly string[], [members, ...rest]: readonly string[][]): void {
    if (members) {
      for (const member of members) this.addUnder([...values, member], rest);
      return;
    }
    remembered(this.counts, values.join(), () => ({ values, count: 0 })).count++;
    if (this.counts.size > LIMITS.queryGroups)
      throw invalidArgument(
        "group_by",
        `makes more than ${LIMITS.queryGroups} groups; narrow the question with type, scope or where, or group by a field with fewer values`,
      );
  }

  get groups(): GroupItem[] {
    return Array.from(this.counts.values(), ({ values, count }) => ({
      group: Object.fromEntries(values.map((value, index) => [this.fields[index], JSON.parse(value)])),
      count,
    }));
  }
}

export function groupKey({ group, count }: GroupItem, direction: "asc" | "desc"): Key {
  return [direction === "asc" ? count : -count, ...Object.values(group).map(shortKey)];
}

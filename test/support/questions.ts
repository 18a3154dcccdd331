// A lead's twelve ordinary questions: the calls that answer each, and the answer counted from the company's raw events.

import { type Change, type Company, DAY_MS, HOUR_MS } from "./company.js";
import { is, keys, lacks, tally } from "./queries.js";

export interface Question {
  text: string;
  calls: [tool: string, args: object][];
  /** Picks from the answers what the lead would be told. */
  told(...answers: any[]): unknown;
  truth: unknown;
}

const dayOf = (ms: number) => new Date(ms).toISOString().slice(0, 10);
const ROWS = 8;

export function weekdayHours(from: number, to: number) {
  let spent = 0;
  for (let day = from - (from % DAY_MS); day < to; day += DAY_MS)
    if (![0, 6].includes(new Date(day).getUTCDay())) spent += Math.min(to, day + DAY_MS) - Math.max(from, day);
  return spent / HOUR_MS;
}

/** The two neighbouring merge times between which the median lies, when changes still open count as "not yet". */
function medianBounds(changes: Change[], now: number) {
  const timings = changes
    .map(({ createdAt, mergedAt }) => ({ hours: weekdayHours(createdAt, mergedAt ?? now), mergedAt }))
    .sort((a, b) => a.hours - b.hours);
  let [unmerged, low] = [1, 0];
  for (const [index, { hours, mergedAt }] of timings.entries()) {
    if (!mergedAt) continue;
    unmerged *= 1 - 1 / (timings.length - index);
    if (unmerged < 0.499) return [low, hours];
    low = hours;
  }
  return [low, Number.POSITIVE_INFINITY];
}

/** The questions of the lead of `scope`, a team's name, about one of its people. */
export function questionsOf(company: Company, scope: string, person: string): Question[] {
  const { now } = company.shape;
  const changes = company.changes.filter(({ team }) => team === scope);
  const issues = company.issues.filter(({ team }) => team === scope);
  const openIssues = issues.filter(({ closedAt }) => !closedAt);
  const waiting = changes.flatMap(({ key, author, turn }) => (turn ? [{ key, author, ...turn }] : []));
  const eventsSince = (type: string, from: number) =>
    [...changes, ...issues].flatMap(({ key, events }) =>
      events
        .filter((event) => event.type === `software.${type}` && event.at >= from)
        .map((event) => ({ key, ...event })),
    );
  const monthStart = (back: number) => Date.UTC(new Date(now).getUTCFullYear(), new Date(now).getUTCMonth() - back);
  const mondayOf = (ms: number) => dayOf(ms - ((new Date(ms).getUTCDay() + 6) % 7) * DAY_MS);
  const begunIn = (from: number, to: number) =>
    changes.filter(
      ({ createdAt, closedAt, mergedAt }) => createdAt >= from && createdAt < to && (mergedAt || !closedAt),
    );
  const [thisMonth, lastMonth] = [begunIn(monthStart(0), now), begunIn(monthStart(1), monthStart(0))];
  const isMedianOf = (hours: number, among: Change[]) => {
    const [low, high] = medianBounds(among, now);
    return hours > low - 1e-6 && hours < high + 1e-6;
  };
  const backlogAt = (time: number) =>
    issues.filter(({ createdAt, closedAt }) => createdAt <= time && (closedAt ?? now + 1) > time).length;
  const longestStory = changes.reduce((a, b) => (b.events.length > a.events.length ? b : a));
  const query = (args: object): [string, object] => ["query", { resource: "entity", scope, ...args }];
  const ofIssues = (args: object) => query({ type: "software.work_item", ...args });
  const isOpenIssue = lacks("attributes.closed_at");
  const lastDay = (type: string) => eventsSince(type, now - DAY_MS).sort((a, b) => b.at - a.at);

  return [
    {
      text: "What changed since yesterday, by name?",
      calls: [["observe", { scope, include: ["digest"], window: "1d" }]],
      told: ({ digest }) =>
        ["merged", "opened", "issues_closed"].map((kind) => {
          const { count, latest = [] } = digest.events.find(({ what }: any) => what === kind);
          return [count, latest.map((line: string) => line.split(" ")[0])];
        }),
      truth: ["change_merged", "change_opened", "work_item_closed"]
        .map(lastDay)
        .map((events) => [events.length, events.slice(0, 3).map(({ key }) => key)]),
    },
    {
      text: "Which changes wait, for how long, and on whom?",
      calls: [
        query({ where: [is("turn", true, "exists")], group_by: ["turn"] }),
        query({
          where: [is("turn", true, "exists")],
          fields: ["turn", "turn_since", "waiting_on"],
          order_by: { field: "turn_since", direction: "asc" },
          limit: ROWS,
        }),
      ],
      told: ({ groups }, { items }) => [
        Object.fromEntries(groups.map(({ group, count }: any) => [group.turn, count])),
        items.map(({ key, turn, turn_since, waiting_on }: any) => [key, turn, Date.parse(turn_since), waiting_on]),
      ],
      truth: [
        tally(waiting.map(({ of }) => of)),
        waiting
          .toSorted((a, b) => a.since - b.since)
          .slice(0, ROWS)
          .map(({ key, of, since, waitingOn }) => [key, of, since, waitingOn]),
      ],
    },
    {
      text: "Which are approved and not merged?",
      calls: [query({ where: [is("turn", "merger")], fields: ["waiting_on"] })],
      told: ({ items }) => keys(items),
      truth: keys(waiting.filter(({ of }) => of === "merger")),
    },
    {
      text: "Who does the reviewing?",
      calls: [["compare", { event: "software.review_completed", scope, current: "30d", group_by: ["actor"] }]],
      told: ({ results }) => Object.fromEntries(results.map(({ group, current }: any) => [group.actor, current])),
      truth: tally(eventsSince("review_completed", now - 30 * DAY_MS).map(({ actor }) => actor)),
    },
    {
      text: "How many merges a week, and is that falling?",
      calls: [["compare", { event: "software.change_merged", scope, current: "26w", bucket: "1w" }]],
      told: ({ buckets }) =>
        Object.fromEntries(buckets.filter(({ value }: any) => value).map(({ from, value }: any) => [from, value])),
      truth: tally(eventsSince("change_merged", now - 182 * DAY_MS).map(({ at }) => mondayOf(at))),
    },
    {
      text: "Time to merge, this month against the last?",
      calls: [
        [
          "compare",
          {
            metric: "software.time_to_merge",
            scope,
            current: "this_month",
            baseline: "last_month",
            aggregation: "p50",
          },
        ],
      ],
      told: ({ results: [row] }) => [
        [row.current_sample_count, row.open ?? 0, isMedianOf(row.current, thisMonth)],
        [row.baseline_sample_count, row.baseline_open ?? 0, isMedianOf(row.baseline, lastMonth)],
      ],
      truth: [thisMonth, lastMonth].map((begun) => {
        const merged = begun.filter(({ mergedAt }) => mergedAt).length;
        return [merged, begun.length - merged, true];
      }),
    },
    {
      text: "How large is the backlog, and is it growing?",
      calls: [["compare", { metric: "software.open_work_items", scope, current: "26w", bucket: "1mo" }]],
      told: ({ results, buckets }) => [results[0].current, buckets.slice(-3).map(({ value }: any) => value)],
      truth: [openIssues.length, [monthStart(1) - 1, monthStart(0) - 1, now].map(backlogAt)],
    },
    {
      text: "What is this person working on?",
      calls: [
        query({ where: [is("author", person), is("turn", true, "exists")], fields: ["name", "turn"] }),
        query({ where: [is("waiting_on", person, "contains"), is("turn", "reviewers")], fields: ["name"] }),
      ],
      told: (own, asked) => [keys(own.items), keys(asked.items)],
      truth: [
        keys(waiting.filter(({ author }) => author === person)),
        keys(waiting.filter(({ of, waitingOn }) => of === "reviewers" && waitingOn.includes(person))),
      ],
    },
    {
      text: "Which issues are new, and which have no label?",
      calls: [
        ofIssues({ where: [is("attributes.created_at", "3d", "gte")], fields: ["name", "labels"] }),
        ofIssues({ where: [lacks("labels"), isOpenIssue], count: true }),
      ],
      told: ({ items }, { total }) => [Object.fromEntries(items.map(({ key, labels }: any) => [key, labels])), total],
      truth: [
        Object.fromEntries(
          issues.filter(({ createdAt }) => createdAt >= now - 3 * DAY_MS).map(({ key, labels }) => [key, labels]),
        ),
        openIssues.filter(({ labels }) => labels.length === 0).length,
      ],
    },
    {
      text: "How many bugs are open, by repository?",
      calls: [ofIssues({ where: [is("labels", "bug", "contains"), isOpenIssue], group_by: ["repository"] })],
      told: ({ groups }) => Object.fromEntries(groups.map(({ group, count }: any) => [group.repository, count])),
      truth: tally(openIssues.filter(({ labels }) => labels.includes("bug")).map(({ repository }) => repository)),
    },
    {
      text: "What is left for this milestone?",
      calls: [query({ where: [is("milestone", "v2.5"), isOpenIssue], fields: ["name"] })],
      told: ({ items }) => keys(items),
      truth: keys([...changes, ...issues].filter(({ milestone, closedAt }) => milestone === "v2.5" && !closedAt)),
    },
    {
      text: "What is the story of this change, with names?",
      calls: [["timeline", { subject: longestStory.key, brief: true }]],
      told: ({ lines }) => [
        lines.map((line: string) => line.slice(0, 10)),
        [...new Set(lines.join().match(/@\w+/g))].sort(),
        [...lines.join().matchAll(/pushed(?: ×(\d+))?/g)].reduce((sum, [, times = 1]) => sum + Number(times), 0),
      ],
      truth: [
        [...new Set(longestStory.events.map(({ at }) => dayOf(at)))],
        [...new Set(longestStory.events.map(({ actor }) => actor))].sort(),
        longestStory.events.filter(({ type }) => type === "software.change_pushed").length,
      ],
    },
  ];
}

import { calendarOf } from "../../measures/calendar.js";
import { measuresOf } from "../../measures/definitions.js";
import { isLevel } from "../../measures/series.js";
import { heardOfSince } from "../../projections/read/candidates.js";
import { NEWEST_EVENTS, readStories } from "../../projections/read/derived.js";
import type { Horizon } from "../../projections/read/history.js";
import { readLabels } from "../../projections/read/labels.js";
import { scopeMembers } from "../../projections/read/scope.js";
import type { Subject } from "../../projections/read/subjects.js";
import type { InspectAnswer } from "../../protocol/answers/inspect.js";
import { summariseMetric } from "../../signals/conditions/shift/detectability.js";
import {
  readRecentAndUsual,
  seriesToSummarise,
  summaryWindows,
  windowText,
} from "../../signals/conditions/shift/summary.js";
import { remembered } from "../../util/collections.js";
import { required } from "../../util/errors.js";
import type { JsonObject } from "../../util/json.js";
import { formatTime, HOUR } from "../../util/time.js";
import type { Section } from "../page.js";
import type { ToolContext } from "../tool.js";

type Context = ToolContext<InspectAnswer>;

/** A pack names its sections itself, so only the tests can check them against the answer's schema. */
function packSection({ page }: Context, name: string, build: () => Promise<JsonObject>): Promise<Section[]> {
  return page.one(name as "review", build as () => Promise<never>);
}

/** How each measure stands for an owner or a group, recent against usual. */
export async function measureSections(context: Context, { subjectId }: Subject): Promise<Section[]> {
  const { view, page, now } = context;
  const windows = summaryWindows(view, now);
  // A level counts subjects that nothing has been heard of for long, and the other measures need only the recent ones.
  const scopes = new Map<boolean, Promise<number[]>>();
  const membersFor = (metric: string): Promise<number[]> => {
    const isWhole = isLevel(view, metric);
    return remembered(scopes, isWhole, () =>
      scopeMembers(view, subjectId, isWhole ? undefined : heardOfSince(view, windows.start)),
    );
  };
  const named = Object.entries(view.pack.ownerSections);
  const others = measuresOf(view).filter(({ metric }) => named.every(([, section]) => section.metric !== metric));

  const sections = await Promise.all([
    ...named.map(([name, { metric, present }]) =>
      packSection(context, name, async () =>
        present(await summariseMetric(view, await membersFor(metric), metric, now)),
      ),
    ),
    page.section("measures", async (after) => {
      const slice = page.slice(others, ({ metric }) => [others.findIndex((one) => one.metric === metric)], after);
      const items = await Promise.all(
        slice.items.map(async ({ metric }) => {
          const { series, unit } = await seriesToSummarise(view, await membersFor(metric), metric);
          const { recent, usual, covered } = await readRecentAndUsual(view, series, windows);
          return {
            metric,
            unit,
            recent: recent.median,
            at_least: recent.isLowerBound || undefined,
            usual: usual.median,
            recent_count: recent.count,
            open: recent.open || undefined,
            usual_count: usual.count,
            covered_from: covered === undefined ? undefined : formatTime(covered),
          } as const;
        }),
      );
      const { entries, more } = slice.show((_, index) => required(items[index], "a measure"));
      return { entries: entries.filter(({ item }) => item.recent !== undefined || item.usual !== undefined), more };
    }),
    page.one("measure_windows", async () => ({
      recent: windowText({ from: windows.border, to: now }),
      usual: windowText({ from: windows.start, to: windows.border }),
    })),
  ]);
  return sections.flat();
}

/** The pack's sections for a subject that has had their events, such as a change's review. */
export async function storySections(
  context: Context,
  { subjectId, type }: Subject,
  horizon: Horizon | undefined,
): Promise<Section[]> {
  const { view } = context;
  // A group's runs are no story, and there may be thousands of them.
  if (type === view.pack.hierarchy.groupType) return [];
  const calendar = calendarOf(view.settings);
  const sections = Object.entries(view.pack.storySections).map(async ([name, { story, present }]) => {
    const events =
      (await readStories(view, story, [subjectId], { horizon, newest: NEWEST_EVENTS })).get(subjectId) ?? [];
    const labelOf = await readLabels(
      view,
      events.flatMap(({ actor, object }) => [actor ?? [], object ?? []].flat()),
    );
    const section = present(events, {
      now: Math.min(context.now, horizon?.at ?? context.now),
      hoursBetween: (from, to) => calendar.between(from, to) / HOUR,
      labelOf: (ref) => labelOf(ref).text,
    });
    return section ? packSection(context, name, async () => section) : [];
  });
  return (await Promise.all(sections)).flat();
}

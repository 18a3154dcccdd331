import type { View } from "../../access/view.js";
import { type Claim, SLOT, type Slot } from "../../projections/claim.js";
import { heardOfSince } from "../../projections/read/candidates.js";
import { coveredFrom, coveredPart } from "../../projections/read/coverage.js";
import { readFieldsWithStates } from "../../projections/read/derived.js";
import { TODAY } from "../../projections/read/history.js";
import { readKeys } from "../../projections/read/labels.js";
import { type Extent, membersOf } from "../../projections/read/scope.js";
import { searchEntities } from "../../projections/read/search.js";
import { byRef, isSeen, type Subject, subjectsByRef } from "../../projections/read/subjects.js";
import { countEvents } from "../../projections/read/timeline.js";
import type { Digest, ObserveAnswer } from "../../protocol/answers/observe.js";
import { plainRef } from "../../protocol/refs.js";
import { invalidArgument } from "../../protocol/schema.js";
import { compareKeys, type Key } from "../../util/collections.js";
import type { Micros } from "../../util/time.js";
import { ALL_TIME, DAY, formatTime, type Window } from "../../util/time.js";
import { type Section, type SectionContent, textKey } from "../page.js";
import { changeItem, type MetricChange, metricChanges } from "../present/changes.js";
import { Citations, stateItem, winners } from "../present/entity.js";
import type { ToolContext } from "../tool.js";
import { readDigest } from "./digest.js";

/** The focus is what `observe` is looking at. */
export interface Focus {
  /** The state and changes of these subjects are shown. Undefined means all subjects. */
  subjects: readonly Subject[] | undefined;
  /** Activity is counted over this extent. Undefined means everything. */
  extent: Extent | undefined;
  window: Window | undefined;
  /** With `since`, this is the last position of the log that is not news. */
  afterPos: number | undefined;
  /** With `since`, an event that happened before this time is late. */
  lateBefore: Micros | undefined;
}

const SUBJECTS_PER_READ = 100;

/** Yields the subjects in focus in order, starting with the one on which the last page ended. */
async function* subjectsFrom(
  view: View,
  { subjects }: Focus,
  having: Slot,
  after: Key | undefined,
): AsyncGenerator<readonly Subject[]> {
  const [type, id] = textKey(after) ?? ["", ""];
  if (subjects) {
    const rest = subjects.filter((subject) => byRef(subject, { type, id }) >= 0).sort(byRef);
    while (rest.length > 0) yield rest.splice(0, SUBJECTS_PER_READ);
    return;
  }
  if (after) yield await subjectsByRef(view, [{ type, id }], isSeen(view));
  yield* searchEntities(view, { where: [], having }, ["", type, id], SUBJECTS_PER_READ);
}

export function stateSection({ view, page }: ToolContext<ObserveAnswer>, focus: Focus): Promise<Section[]> {
  const keyOf = ({ about, claim }: { about: Subject; claim: Claim }): Key => [about.type, about.id, claim.name];
  async function* states(after: Key | undefined): AsyncGenerator<{ about: Subject; claim: Claim }[]> {
    for await (const chunk of subjectsFrom(view, focus, SLOT.state, after)) {
      const fieldsOf = await readFieldsWithStates(
        view,
        chunk.map(({ subjectId }) => subjectId),
        SLOT.state,
      );
      const all = chunk.flatMap((about) =>
        winners(fieldsOf(about.subjectId).inSlots(SLOT.state)).map((claim) => ({ about, claim })),
      );
      yield all.filter((state) => !after || compareKeys(keyOf(state), after) > 0);
    }
  }
  return page.section("state", async (after) => {
    const slice = await page.take(states(after), keyOf);
    const citations = await Citations.of(
      view,
      slice.items.map(({ claim }) => claim),
    );
    const keyFor = await readKeys(
      view,
      slice.items.map(({ about }) => about),
    );
    return slice.show(({ about, claim }) => ({
      subject: plainRef(about),
      subject_key: keyFor(about),
      ...stateItem(view, claim, citations.brief(claim)),
    }));
  });
}

export function changesSection({ view, page }: ToolContext<ObserveAnswer>, focus: Focus): Promise<Section[]> {
  const { window, afterPos = 0 } = focus;
  const isChange = ({ current, previous }: MetricChange): boolean =>
    previous !== undefined &&
    previous.value !== current.value &&
    current.at >= (window?.from ?? current.at) &&
    Math.max(current.pos, previous.pos) > afterPos;
  async function* changes(after: Key | undefined): AsyncGenerator<MetricChange[]> {
    for await (const subjects of subjectsFrom(view, focus, SLOT.seen, after)) {
      for await (const chunk of metricChanges(view, subjects, after, { ...TODAY, at: window?.to ?? TODAY.at }))
        yield chunk.filter(isChange);
    }
  }
  return page.section("changes", async (after) => {
    const slice = await page.take(changes(after), ({ key }) => key);
    const keyFor = await readKeys(
      view,
      slice.items.map(({ about }) => about),
    );
    return slice.show((change) => ({ ...changeItem(change), subject_key: keyFor(change.about) }));
  });
}

/** The activity, and what the answer's head must say about its coverage. */
export async function readActivity(
  { view, page, now }: ToolContext<ObserveAnswer>,
  { extent, window, afterPos, lateBefore }: Focus,
): Promise<{ head: Pick<ObserveAnswer, "covered_from" | "activity">; sections: Section[] }> {
  const asked = window ?? (afterPos === undefined ? { from: now - DAY, to: now + DAY } : undefined);
  const within = extent && (await membersOf(view, extent, asked && heardOfSince(view, asked.from)));
  const from = await coveredFrom(view, within, { slot: SLOT.event }, asked?.from ?? lateBefore ?? now);
  const covered = coveredPart(asked ?? ALL_TIME, from);
  const head = { covered_from: from === undefined ? undefined : formatTime(from) };
  if (!covered) return { head: { ...head, activity: null }, sections: [] };
  const sections = await page.section("activity", async (after) => {
    const counts = await countEvents(view, { within, afterPos, window: covered }, window ? undefined : lateBefore);
    return page
      .slice(counts, ({ type }) => [type], after)
      .show(({ type, count, late }) => ({ type, count, late: late || undefined }));
  });
  return { head, sections };
}

/** The digest, split into what every page repeats and the lists that the budget may spread over pages. */
export async function digestParts(
  { view, page, now }: ToolContext<ObserveAnswer>,
  { extent, window, afterPos, lateBefore }: Focus,
  since: Micros | undefined,
): Promise<{ head: Digest; sections: Section[] }> {
  if (window?.from === ALL_TIME.from) throw invalidArgument("window", 'needs a start for a digest, such as "7d"');
  const asked = window ?? { from: since ?? now - DAY, to: now };
  const isAfterWatermark = !window && lateBefore !== since;
  const { events, longest, ...head } = await readDigest(
    view,
    extent,
    asked,
    now,
    isAfterWatermark ? afterPos : undefined,
  );
  const inOrder = <Item>(items: Item[], after: Key | undefined): SectionContent<Item> =>
    page.slice([...items.entries()], ([index]) => [index], after).show(([, item]) => item);
  const sections = await Promise.all([
    page.section("digest.events", (after) => inOrder(events, after)),
    page.section("digest.longest", (after) => inOrder(longest, after)),
  ]);
  return { head, sections: sections.flat() };
}

import { z } from "zod";
import type { View } from "../../access/view.js";
import { SLOT } from "../../projections/claim.js";
import { readLabels } from "../../projections/read/labels.js";
import { findSubject, unknownSubject } from "../../projections/read/lookup.js";
import type { Subject } from "../../projections/read/subjects.js";
import type { TimelineFilter } from "../../projections/read/timeline.js";
import { factsOfSteps, readTimelineSteps } from "../../projections/read/timeline.js";
import { withTwins } from "../../projections/read/twins.js";
import type { TimelineAnswer, TimelineItem } from "../../protocol/answers/timeline.js";
import { timelineAnswerSchema } from "../../protocol/answers/timeline.js";
import type { EntityRef, Observation } from "../../protocol/observation.js";
import { plainRef, refKey } from "../../protocol/refs.js";
import { invalidArgument } from "../../protocol/schema.js";
import { ALL_TIME, DAY } from "../../util/time.js";
import { entityArgument, formatWindow, namesArgument, readWindow, windowArgument } from "../arguments.js";
import type { Section } from "../page.js";
import { placeOfFact } from "../page.js";
import { findListed, readScope } from "../scope.js";
import { termsInUse } from "../terms.js";
import { defineTool, type ToolContext } from "../tool.js";
import { unknownNote } from "../unknown.js";
import { linesByDay, linesBySubject } from "./brief.js";

/** A scope or an actor is followed this far back by default, since the work grows with the window. */
const DEFAULT_SPAN = 7 * DAY;
const TYPES_NOTED = 3;

function actorOf(observation: Observation): EntityRef | undefined {
  return observation.kind === "event.occurred" ? observation.data.actor : undefined;
}

/** An actor need not be an entity, so one that is unknown may still have events. */
async function findActor(
  view: View,
  wanted: EntityRef | string,
): Promise<{ refs: [EntityRef, ...EntityRef[]]; isKnown: boolean }> {
  const found =
    (await findSubject(view, wanted)) ??
    (typeof wanted === "string" ? await findSubject(view, `@${wanted}`) : undefined);
  if (found) return { refs: await withTwins(view, found), isKnown: true };
  return {
    refs: [typeof wanted === "string" ? { type: view.pack.narration.actorType, id: wanted } : wanted],
    isKnown: false,
  };
}

/** Little happens to a team or a person itself, and its short timeline must not be taken for a quiet week. */
function pointerFrom({ pack }: View, { type }: Subject): string | undefined {
  if (type === pack.narration.actorType)
    return "This is only what happened to this person. For what they did, give them as actor.";
  return type === pack.hierarchy.ownerType
    ? "This is only what happened to the team itself. For all that happened in it, give it as scope."
    : undefined;
}

async function unknownTypes(view: View, types: readonly string[]): Promise<string[]> {
  const inUse = (await termsInUse(view)).flatMap(({ claim }) =>
    claim?.slot === SLOT.event || claim?.slot === SLOT.state ? claim.name : [],
  );
  return types
    .filter((type) => !inUse.includes(type) && !type.startsWith("sensus."))
    .slice(0, TYPES_NOTED)
    .map((type) => unknownNote("event type or state field", type, inUse));
}

function itemsSection(
  { view, page }: ToolContext<TimelineAnswer>,
  filter: TimelineFilter,
  asked: EntityRef | undefined,
  isNewestFirst: boolean | undefined,
): Promise<Section[]> {
  return page.section("items", async (key) => {
    const after = await placeOfFact(view, key);
    const facts = await factsOfSteps(
      view,
      await readTimelineSteps(view, filter, { after, limit: page.limit + 1, isNewestFirst }),
    );
    const slice = await page.take([facts], ({ id }) => [id]);
    const otherSubject = ({ subject }: Observation): EntityRef | undefined =>
      asked && refKey(subject) === refKey(asked) ? undefined : plainRef(subject);
    const labelOf = await readLabels(
      view,
      slice.items.flatMap(({ observation }) => [otherSubject(observation) ?? [], actorOf(observation) ?? []].flat()),
    );
    const keyOf = (ref: EntityRef | undefined): string | undefined =>
      ref && labelOf(ref).text !== ref.id ? labelOf(ref).text : undefined;
    return slice.show(({ observation }): TimelineItem => {
      const { observation_id, kind, occurred_at, source, data } = observation;
      const subject = otherSubject(observation);
      return {
        observation_id,
        kind,
        occurred_at,
        source: { system: source.system, instance: source.instance },
        subject,
        subject_key: keyOf(subject),
        actor_key: keyOf(actorOf(observation)),
        data,
      };
    });
  });
}

export const timeline = defineTool({
  name: "timeline",
  description:
    "What happened to a subject, in a scope, or by an actor: events and state changes, oldest first. Start with " +
    "brief: true, for the story of a change or what a person is working on.",
  positional: "subject",
  input: {
    subject: entityArgument.optional().describe("An id, name or key, or {type,id}"),
    scope: entityArgument.optional().describe("A team or repository"),
    actor: entityArgument.optional().describe("A person"),
    brief: z.boolean().optional().describe("Short lines with names, in place of whole facts"),
    window: windowArgument.optional().describe('RFC 3339 times, or spans back from now. Without subject, default "7d"'),
    types: namesArgument.optional().describe("Event types or state fields"),
    newest_first: z.boolean().optional(),
  },
  output: timelineAnswerSchema,

  async answer(context, args) {
    const { view, now, page } = context;
    if (!(args.subject ?? args.scope ?? args.actor))
      throw invalidArgument("subject", "is required, or else scope (a team or repository) or actor (a person)");
    if (args.subject && args.scope) throw invalidArgument("scope", "takes the place of subject. Give only one of them");
    const byDefault = args.subject ? ALL_TIME : { ...ALL_TIME, from: now - DEFAULT_SPAN };
    const window = args.window === undefined ? byDefault : readWindow("window", args.window, context);
    const types = args.types?.length ? args.types : undefined;
    const subject = args.subject ? await findListed(view, args.subject) : undefined;
    const scope = await readScope(view, args.scope, [window]);
    const actor = args.actor ? await findActor(view, args.actor) : undefined;
    const twins = subject && (subject.found ? await withTwins(view, subject.found) : []);
    const filter = {
      within: twins?.map(({ subjectId }) => subjectId) ?? scope.within,
      actors: actor?.refs,
      window,
      types,
    };

    const isActorUnknown =
      actor?.isKnown === false &&
      (await readTimelineSteps(view, { ...filter, types: undefined }, { limit: 1 })).length === 0;
    if (isActorUnknown && typeof args.actor === "string") throw unknownSubject(args.actor);
    const { sections, subjects } = !args.brief
      ? { sections: await itemsSection(context, filter, subject?.ref, args.newest_first), subjects: undefined }
      : subject
        ? { sections: await linesByDay(context, filter, args.newest_first), subjects: undefined }
        : await linesBySubject(context, filter);
    const mayLackTypes =
      page.isFirst && types && (types.length > 1 || sections.every(({ entries }) => entries.length === 0));
    const caveat = subject?.caveat.note ?? scope.caveat?.note;
    const notes = [
      caveat,
      subject?.found && pointerFrom(view, subject.found),
      isActorUnknown && "Nothing that you may see is known about this actor.",
      ...(mayLackTypes && !caveat ? await unknownTypes(view, types) : []),
    ];
    const label = subject?.found && page.isFirst ? (await readLabels(view, [subject.found]))(subject.found) : undefined;
    return {
      head: {
        subject: subject?.ref,
        subject_key: label?.text === subject?.ref.id ? undefined : label?.text,
        subject_name: args.brief && label?.name !== label?.text ? label?.name : undefined,
        scope: scope.ref,
        actor: actor && plainRef(actor.refs[0]),
        window: subject || args.window !== undefined ? undefined : formatWindow(window),
        subjects,
        note: notes.filter(Boolean).join(" ") || undefined,
      },
      sections,
    };
  },
});

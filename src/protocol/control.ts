import { z } from "zod";
import { required } from "../util/errors.js";
import type { Micros } from "../util/time.js";
import { parseTime } from "../util/time.js";
import { LIMITS } from "./limits.js";
import type { EntityRef } from "./observation.js";
import { type Access, accessSchema, type Observation, type SourceRef } from "./observation.js";
import { containerKey, plainRef, subjectKey } from "./refs.js";
import { idText, nameText } from "./schema.js";

export const CORRECTED = "sensus.observation_corrected";
export const ACCESS_CHANGED = "sensus.access_changed";
export const BOT_STATUS = "sensus.bot_status";
/** Only the runtime sends this one, when a heartbeat's `complete_since` changes. */
export const COVERAGE_CHANGED = "sensus.source_coverage";

/** Ids that the runtime works out begin with this, and no producer may use it, so that none can take one first. */
export const RUNTIME_ID_PREFIX = "sensus.runtime/";

/** The source of the deletion facts that a sync appends. */
export const RECONCILER: SourceRef = { system: "sensus-reconciliation", instance: "runtime" };

const correction = z.object({
  target_observation_id: idText,
  disposition: z.enum(["invalid", "superseded"]),
  replacement_observation_id: idText.optional(),
});

const accessChange = z.object({
  access: accessSchema.nullable(),
  readers: z
    .union([z.array(nameText).max(LIMITS.principals), z.literal("all")], 'must be a list of principals, or "all"')
    .optional(),
});

const botStatus = z.object({ is_bot: z.boolean() });

/** The `sensus.*` events that a producer may send, each with a further schema that its observation must match. */
export const CONTROL_EVENTS: ReadonlyMap<string, z.ZodType> = new Map<string, z.ZodType>([
  [CORRECTED, z.object({ data: z.object({ attributes: correction }) })],
  [ACCESS_CHANGED, z.object({ data: z.object({ attributes: accessChange }) })],
  [BOT_STATUS, z.object({ data: z.object({ attributes: botStatus }) })],
]);

export type Correction = z.output<typeof correction>;

function attributesOf(observation: Observation, type: string): unknown {
  return observation.kind === "event.occurred" && observation.data.type === type
    ? observation.data.attributes
    : undefined;
}

export function correctionIn(observation: Observation): Correction | undefined {
  return attributesOf(observation, CORRECTED) as Correction | undefined;
}

/**
 * An extra condition for reading one source's facts about a subject, and those whose container is that subject. It
 * applies on top of each fact's own access, and an `access` of null lifts it.
 */
export interface AccessRestriction {
  subject: string;
  container: string;
  access: Access | null;
  /** This takes the place of each `allow` list in the container, on old facts as on new. `all` drops those lists. */
  readers?: string[] | "all" | undefined;
}

/** What a fact keeps when its content is erased: enough for its order and its effect on other facts. */
export interface Remains {
  source: SourceRef;
  seq: number;
  corrects?: string | undefined;
  /** The access restriction that the fact sets. `gate` is its stored name. */
  gate?: AccessRestriction | undefined;
}

export function remainsOf(observation: Observation): Remains {
  const { subject, source } = observation;
  const change = attributesOf(observation, ACCESS_CHANGED) as z.output<typeof accessChange> | undefined;
  return {
    source: { system: source.system, instance: source.instance },
    seq: source.sequence ?? -1,
    corrects: correctionIn(observation)?.target_observation_id,
    gate: change && {
      subject: subjectKey(subject),
      container: containerKey(subject.id),
      access: change.access,
      readers: change.readers,
    },
  };
}

/** What a fact says about how other facts are to be read: who is a bot, or from when a source's history is whole. */
export type Directive = { actor: EntityRef; isBot: boolean } | { source: string; completeSince: Micros };

export function directiveIn(observation: Observation): Directive | undefined {
  const status = attributesOf(observation, BOT_STATUS) as z.output<typeof botStatus> | undefined;
  if (status) return { actor: plainRef(observation.subject), isBot: status.is_bot };
  const coverage = attributesOf(observation, COVERAGE_CHANGED) as { complete_since: string } | undefined;
  return (
    coverage && {
      source: observation.subject.id,
      completeSince: required(parseTime(coverage.complete_since), "a time"),
    }
  );
}

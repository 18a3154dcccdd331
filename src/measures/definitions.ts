import { z } from "zod";
import { LIMITS } from "../protocol/limits.js";
import type { Pack } from "../protocol/pack.js";
import type { StoredSettings } from "../protocol/settings.js";
import { baseSettingsSchema } from "../protocol/settings.js";
import { hasNoRepeats, remembered } from "../util/collections.js";
import { calendarOf } from "./calendar.js";
import { MEASURE_KINDS } from "./kinds/index.js";
import type { Measure, MeasureKind } from "./measure.js";

type KindSchema = (typeof MEASURE_KINDS)[keyof typeof MEASURE_KINDS]["schema"];

const measureSchema = z.discriminatedUnion(
  "kind",
  Object.values(MEASURE_KINDS).map(({ schema }) => schema) as [KindSchema],
);

export const settingsSchema = baseSettingsSchema.extend({
  measures: z
    .array(measureSchema)
    .max(LIMITS.measures)
    .refine((measures) => hasNoRepeats(measures.map(({ metric }) => metric)), "must name each metric once")
    .optional(),
});

export type Settings = z.output<typeof settingsSchema>;
export type SettingsInput = z.input<typeof settingsSchema>;
export type MeasureInput = z.input<typeof measureSchema>;

/** Where a tenant's measures are defined. A view is one, and so are settings that are about to be stored. */
export interface Definitions {
  pack: Pack;
  settings: StoredSettings;
}

/** Stored settings passed the schema when they were written. */
export function settingsOf({ settings }: Definitions): Settings {
  return settings as Settings;
}

const created = new WeakMap<StoredSettings, Measure[]>();

/** The pack's measures and the tenant's own. Its own measure of the same metric takes the place of the pack's. */
export function measuresOf(definitions: Definitions): readonly Measure[] {
  const { pack, settings } = definitions;
  return remembered(created, settings, () => {
    const own = settingsOf(definitions).measures ?? [];
    const builtIn = pack.measures
      .map((measure) => measureSchema.parse(measure))
      .filter(({ metric }) => !own.some((measure) => measure.metric === metric));
    return [...builtIn, ...own].map((definition) => {
      const kind: MeasureKind = MEASURE_KINDS[definition.kind ?? "duration"];
      return kind.create(definition, calendarOf(settings), pack);
    });
  });
}

export function findMeasure(definitions: Definitions, metric: string | undefined): Measure | undefined {
  return measuresOf(definitions).find((measure) => measure.metric === metric);
}

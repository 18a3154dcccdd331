import { sourceKey } from "../access/policy.js";
import type { ReadSettings, RestrictionInForce } from "../access/read-settings.js";
import type { View } from "../access/view.js";
import { ERASED } from "../log/entries.js";
import { factsById } from "../log/facts.js";
import { detailOf } from "../projections/write/fold.js";
import { type Checkpoint, LOG_KEYS, type StatedAccess, type StatedBot } from "../protocol/checkpoint.js";
import { directiveIn, remainsOf } from "../protocol/control.js";
import type { Observation, SourceRef } from "../protocol/observation.js";
import { refKey, subjectKeyOf } from "../protocol/refs.js";
import { remembered } from "../util/collections.js";

const indexes = new WeakMap<ReadSettings, Map<string, RestrictionInForce>>();

function statedAccess(settings: ReadSettings, source: SourceRef, subject: string): StatedAccess | undefined {
  const index = remembered(
    indexes,
    settings,
    () => new Map(settings.restrictions.map((one) => [sourceKey(one.source) + one.subject, one])),
  );
  const found = index.get(sourceKey(source) + subjectKeyOf(subject));
  return found && { access: found.access, readers: found.readers, within: found.within, at: found.at };
}

function statedBot({ directives }: ReadSettings, actor: string): StatedBot | undefined {
  const at = directives.botsStatedAt.get(detailOf(actor));
  return at === undefined ? undefined : { is_bot: directives.bots.has(detailOf(actor)), at };
}

async function erasedAmong(view: View, source: SourceRef, ids: readonly string[]): Promise<Checkpoint[]> {
  return [...(await factsById(view, ids)).values()]
    .filter(({ erased, remains }) => erased === ERASED.all && sourceKey(remains.source) === sourceKey(source))
    .map(({ id }) => ({ key: LOG_KEYS.erased + id, value: true }));
}

/** Answers those of a source's keys that are read from the log. The view must hide nothing. */
export async function readLogKeys(view: View, source: SourceRef, keys: readonly string[]): Promise<Checkpoint[]> {
  const { readSettings } = view;
  const after = (prefix: string): string[] =>
    keys.filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length));
  const each = (prefix: string, read: (rest: string) => unknown): Checkpoint[] =>
    after(prefix)
      .map((rest) => ({ key: prefix + rest, value: read(rest) }))
      .filter(({ value }) => value !== undefined);
  return [
    ...each(LOG_KEYS.access, (subject) => statedAccess(readSettings, source, subject)),
    ...each(LOG_KEYS.bot, (actor) => statedBot(readSettings, actor)),
    ...(await erasedAmong(view, source, after(LOG_KEYS.erased))),
  ];
}

/** Gives the key whose value this fact sets, if it states a subject's access or an actor's status. */
export function logKeyOf(observation: Observation): string | undefined {
  if (remainsOf(observation).gate) return LOG_KEYS.access + refKey(observation.subject);
  return directiveIn(observation) && LOG_KEYS.bot + refKey(observation.subject);
}

import type { Producer } from "../../client/producer.js";
import type { EntityRef } from "../../protocol/observation.js";
import { refKey } from "../../protocol/refs.js";
import { quote } from "../../util/errors.js";
import { digest } from "../../util/json.js";
import { isSlipOf } from "../../util/text.js";
import { KEPT_KINDS, toRef } from "./mapping.js";
import { namedOnly } from "./payload.js";

// Backstage allows custom kinds, which we skip. This file tells them from a kept kind that was mistyped, since skipping
// that would delete its entity.

export interface SkippedDescriptor {
  origin: string;
  kind: string;
  body: unknown;
}

const NAMESAKES = "namesakes";
const BACKSTAGE_KINDS = ["location", "template"];
/** One slip in a shorter word often makes another word, such as App from API. */
const SHORTEST_CHECKED = 5;

/** Refuses a kind in a descriptor file that is plainly a mistyped kept one. */
export function refuseMistypedKind(kind: string): void {
  const typed = kind.normalize("NFKC").trim().toLowerCase();
  const meant = KEPT_KINDS.find((kept) => kept === typed || (kept.length >= SHORTEST_CHECKED && isSlipOf(kept, typed)));
  if (meant) throw new Error(`its kind ${quote(kind)} looks like a misspelling of ${meant}`);
}

/** Gives the keys of the entities that a descriptor would be, if it were of a kept kind. */
function namesakesOf({ body }: SkippedDescriptor): string[] {
  const { name = "", namespace } = namedOnly.safeParse(body).data?.metadata ?? {};
  return KEPT_KINDS.flatMap((kind) => toRef(name, kind, (namespace ?? "default").toLowerCase()) ?? []).map(refKey);
}

/**
 * Gives a fault for each skipped descriptor that has taken the place of a known entity of the same name. One that was
 * seen beside that entity is something else, so those are remembered.
 */
export async function findChangedKinds(
  producer: Producer,
  skipped: readonly SkippedDescriptor[],
  entities: { listed: readonly EntityRef[]; gone: readonly EntityRef[] },
): Promise<string[]> {
  const [listed, gone] = [new Set(entities.listed.map(refKey)), new Set(entities.gone.map(refKey))];
  const before = (await producer.recall<string[]>([NAMESAKES])).get(NAMESAKES) ?? [];
  const [seenBeside, namesakes, faults] = [new Set(before), new Set<string>(), new Set<string>()];
  for (const descriptor of skipped.filter(({ kind }) => !BACKSTAGE_KINDS.includes(kind.toLowerCase()))) {
    const { origin, kind } = descriptor;
    for (const key of namesakesOf(descriptor)) {
      const pair = digest(`${kind} ${key}`, 12);
      if (listed.has(key) || (gone.has(key) && seenBeside.has(pair))) namesakes.add(pair);
      else if (gone.has(key))
        faults.add(
          `${origin}: a known entity now has the unknown kind ${quote(kind)}. Mend it, or run sensus connect --once --allow-deletions`,
        );
    }
  }
  const after = [...namesakes].sort();
  if (after.join() !== before.join()) await producer.remember([[NAMESAKES, after]]);
  return [...faults];
}

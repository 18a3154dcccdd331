import type { AccessRestriction } from "../protocol/control.js";
import type { Access, SourceRef } from "../protocol/observation.js";
import type { Pack } from "../protocol/pack.js";
import type { StoredSettings } from "../protocol/settings.js";
import type { Micros } from "../util/time.js";
import { admits, type Policy, type Reader, sourceId, sourceKey } from "./policy.js";

export interface RestrictionInForce extends AccessRestriction {
  source: SourceRef;
  /** The id of the subject that the restriction was set on. */
  setOn: number;
  /** The key of the container that the restriction's own fact names, whose `readers` apply to the restriction too. */
  within: string | undefined;
  at: Micros;
}

/** What the facts in force say about how other facts are read. */
export interface Directives {
  /** The digests by which the history knows the actors that are bots. */
  bots: ReadonlySet<number>;
  /** For each actor whose status was ever stated, by the same digest, the date of the latest statement. */
  botsStatedAt: ReadonlyMap<number, Micros>;
  /** For each source that has said so, by its id, the time from which its history is whole. */
  completeSince: ReadonlyMap<string, Micros>;
}

/**
 * The tenant's settings and the access restrictions in force. They are applied at read time, so they cover old facts as
 * well as new ones.
 */
export class ReadSettings {
  constructor(
    readonly pack: Pack,
    readonly settings: StoredSettings = {},
    readonly restrictions: readonly RestrictionInForce[] = [],
    readonly directives: Directives = { bots: new Set(), botsStatedAt: new Map(), completeSince: new Map() },
  ) {}

  /** Returns a function that says whether this reader passes a policy. */
  testFor(reader: Reader): (policy: Policy) => boolean {
    const fallback = this.settings.default_access;
    const readersIn = new Map(
      this.restrictions.flatMap(({ source, container, readers }) =>
        readers ? [[sourceKey(source) + container, readers] as const] : [],
      ),
    );
    const isAdmitted = (access: Access | undefined, source: SourceRef, container: string | undefined): boolean => {
      const readers = access?.allow && readersIn.get(sourceKey(source) + container);
      return admits(readers ? { ...access, allow: readers === "all" ? undefined : readers } : access, reader, fallback);
    };
    const failed = this.restrictions.filter(
      ({ access, source, within }) => access && !isAdmitted(access, source, within),
    );
    const hiddenKeys = new Set(
      failed.flatMap(({ source, subject, container }) => [sourceKey(source) + subject, sourceKey(source) + container]),
    );
    const passes = (policy: Policy, within?: string): boolean => {
      const { source, access, container, about = within, requires, anyOf } = policy;
      if (hiddenKeys.size > 0 && [container, about].some((key) => hiddenKeys.has(sourceKey(source) + key)))
        return false;
      if (requires && !passes(requires, about)) return false;
      return anyOf ? anyOf.some((earlier) => passes(earlier, about)) : isAdmitted(access, source, container);
    };
    return (policy) => passes(policy);
  }

  /**
   * Returns a function that ranks sources on a field. The lower rank wins, and sources that are not listed share the
   * last.
   */
  rankFor(field: string): (source: SourceRef) => number {
    const matches = (pattern: string): boolean =>
      pattern.endsWith("*") ? field.startsWith(pattern.slice(0, -1)) : field === pattern;
    const sources = this.settings.precedence?.find((line) => matches(line.field))?.sources ?? [];
    return (source) => {
      const place = sources.findIndex((name) => name === source.system || name === sourceId(source));
      return place < 0 ? sources.length : place;
    };
  }
}

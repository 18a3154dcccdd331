import { sourceId, sourceKey } from "../access/policy.js";
import type { View } from "../access/view.js";
import { sql } from "../db/sql.js";
import { type Caller, refusalUnlessNamed, sourceRefusal, speaksFor } from "../identity/caller.js";
import { factById, type LoggedFact } from "../log/facts.js";
import { CONNECTION_MARK } from "../protocol/checkpoint.js";
import { directiveIn, type Remains, RUNTIME_ID_PREFIX, remainsOf } from "../protocol/control.js";
import { SensusError } from "../protocol/errors.js";
import type { Observation, SourceRef } from "../protocol/observation.js";
import type { Commit } from "../store/commit.js";
import { remembered } from "../util/collections.js";
import { digest } from "../util/json.js";
import { readCheckpoints, writeCheckpoints } from "./checkpoints.js";

// A credential with the write role and no list of sources may use any source that is free. This file says what it may
// not do, because that would let it read or open what others have closed.

/** The checkpoints of this source say which credential last restricted each subject. */
const RESTRICTORS: SourceRef = { system: "sensus", instance: "restrictions" };

/**
 * A connection stored in database format 1 has no mark until it next runs. It is known by what it remembers of its
 * projects or catalog entities, which is under these keys.
 */
const UNMARKED_KEYS = new Map([
  ["gitlab", "place/"],
  ["github", "place/"],
  ["jira", "place/"],
  ["backstage", "subject/"],
]);

export async function isConnection(view: View, source: SourceRef): Promise<boolean> {
  const own = sql`SELECT k.name FROM checkpoints k WHERE ${view.own("k")} AND k.source = ${sourceId(source)}`;
  if (await view.first(sql`${own} AND k.name = ${CONNECTION_MARK}`)) return true;
  const prefix = UNMARKED_KEYS.get(source.system);
  if (!prefix) return false;
  const unmarked = sql`k.name > ${prefix} AND k.name < ${`${prefix}\u{10ffff}`} AND k.definition LIKE ${'%"told":%'}`;
  return (await view.first(sql`${own} AND ${unmarked} LIMIT 1`)) !== undefined;
}

/** Returns the error to give if the caller may not act as this source. The view must hide nothing. */
export async function refusalToActAs(view: View, caller: Caller, source: SourceRef): Promise<SensusError | undefined> {
  if (caller.sources || speaksFor(caller, source)) return sourceRefusal(caller, source);
  if (sourceId(source).startsWith("sensus/")) return refusalUnlessNamed(caller, source, "act as the runtime");
  return (await isConnection(view, source)) ? refusalUnlessNamed(caller, source, "act as a connection") : undefined;
}

export function refusalOfId(id: string): SensusError | undefined {
  if (!id.startsWith(RUNTIME_ID_PREFIX)) return undefined;
  return new SensusError(
    "PERMISSION_DENIED",
    `Only the runtime may begin an observation_id with "${RUNTIME_ID_PREFIX}".`,
  );
}

async function readConnections(view: View): Promise<SourceRef[]> {
  const rows = await view.all<{ source: string }>(
    sql`SELECT k.source FROM checkpoints k WHERE ${view.own("k")} AND k.name = ${CONNECTION_MARK}`,
  );
  return rows.map(({ source }) => {
    const [system = "", ...instance] = source.split("/");
    return { system, instance: instance.join("/") };
  });
}

function restrictorKey(source: SourceRef, subject: string): string {
  return digest(sourceKey(source) + subject, 32);
}

/** Decides, within one commit, which facts their senders may store. */
export class Authority {
  private readonly refusals = new Map<Caller, Map<string, Promise<SensusError | undefined>>>();
  private readonly restrictors = new Map<string, string>();
  private connections: Promise<SourceRef[]> | undefined;
  private restricted: ReadonlySet<string> | undefined;

  constructor(private readonly commit: Commit) {}

  /** This is asked before a fact is compared with those stored, so that a duplicate tells a stranger nothing. */
  refusalToSend(sender: Caller, source: SourceRef): Promise<SensusError | undefined> {
    const ofSender = remembered(this.refusals, sender, () => new Map<string, Promise<SensusError | undefined>>());
    return remembered(ofSender, sourceKey(source), () => refusalToActAs(this.commit.view, sender, source));
  }

  async refusalToCorrect(sender: Caller, target: LoggedFact): Promise<SensusError | undefined> {
    const { source } = target.remains;
    const refusal = await this.refusalToSend(sender, source);
    if (refusal || speaksFor(sender, source)) return refusal;
    if (!(await factById(await this.commit.viewAs(sender.reader), target.id)))
      return refusalUnlessNamed(sender, source, "correct a fact that it cannot read");
    const botRefusal = target.observation && (await this.refusalToNameBot(sender, target.observation));
    return botRefusal ?? this.refusalToChangeAccess(sender, target.remains);
  }

  /**
   * A bot's reviews leave every answer, whichever source reported them. So a key must name its source to say who is one,
   * and must name the connection to say it of an account whose id begins with that connection's name.
   */
  async refusalToNameBot(sender: Caller, observation: Observation): Promise<SensusError | undefined> {
    if (!directiveIn(observation)) return undefined;
    const { source, subject } = observation;
    const refusal = refusalUnlessNamed(sender, source, "say who is a bot");
    if (refusal || !sender.sources) return refusal;
    this.connections ??= readConnections(this.commit.view);
    const owner = (await this.connections).find(
      (one) => subject.id.startsWith(`${one.instance}/`) && !speaksFor(sender, one),
    );
    return owner && refusalUnlessNamed(sender, owner, "say whether a connection's account is a bot");
  }

  /** Checks a new fact that may be an access change, and notes who sent it if it may be stored. */
  async admitAccessChange(sender: Caller, observation: Observation): Promise<SensusError | undefined> {
    const remains = remainsOf(observation);
    if (!remains.gate) return undefined;
    const refusal = await this.refusalToChangeAccess(sender, remains);
    if (!refusal) this.restrictors.set(restrictorKey(remains.source, remains.gate.subject), digest(sender.name, 32));
    return refusal;
  }

  save(): void {
    const checkpoints = Array.from(this.restrictors, ([key, value]) => ({ key, value }));
    if (checkpoints.length > 0) writeCheckpoints(this.commit, { source: RESTRICTORS, checkpoints });
  }

  /** Anyone may restrict a subject, since that opens nothing. From then on only that credential may change it. */
  private async refusalToChangeAccess(sender: Caller, { source, gate }: Remains): Promise<SensusError | undefined> {
    if (!gate || speaksFor(sender, source)) return undefined;
    if (gate.readers) return refusalUnlessNamed(sender, source, "replace the readers of stored facts");
    const { view } = this.commit;
    const key = restrictorKey(source, gate.subject);
    const restrictor =
      this.restrictors.get(key) ??
      (await readCheckpoints(view, { source: RESTRICTORS, keys: [key] })).checkpoints[0]?.value;
    this.restricted ??= new Set(view.readSettings.restrictions.map((one) => restrictorKey(one.source, one.subject)));
    const isOwn = restrictor === undefined ? !this.restricted.has(key) : restrictor === digest(sender.name, 32);
    return isOwn ? undefined : refusalUnlessNamed(sender, source, "change a restriction that it did not set");
  }
}

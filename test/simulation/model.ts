// What the manual says, written naively: every answer is worked out again from a list of facts.
// It imports nothing from the product.

const LEVELS = ["public", "internal", "confidential", "restricted"];
const ERASED = { type: "sensus.erased", id: "*" };

export const keyOf = (ref: any) => `${ref.type} ${ref.id}`;
export const sourceOf = (fact: any) => `${fact.source.system}/${fact.source.instance}`;
const isControl = (fact: any) => fact.data.type?.startsWith("sensus.");
const isCorrection = (fact: any) => fact.data.type === "sensus.observation_corrected";
const isGate = (fact: any) => fact.data.type === "sensus.access_changed";
export const laterInSource = (a: any, b: any) =>
  a.at - b.at || (a.source.sequence ?? -1) - (b.source.sequence ?? -1) || a.pos - b.pos;
export const last = (facts: any[]) => facts.toSorted(laterInSource).at(-1);
export const unique = <Item>(items: Item[]) => [...new Set(items)];

/** A reader, or undefined for the runtime's own sight. */
export type Reader = { principals: readonly string[]; clearance: string } | undefined;
export type When = { at: number; knownAt: number };
export const NOW: When = { at: Number.POSITIVE_INFINITY, knownAt: Number.POSITIVE_INFINITY };

export class Model {
  facts: any[] = [];
  rules = new Map<string, any>();
  settings: any = {};
  /** The clock has been ahead, so the runtime's times of receipt are no longer the model's. */
  receiptsAhead = false;
  syncs = new Map<string, any>();
  private presence: any[] = [];
  private pos = 0;

  // Writing

  submit(observation: any, now: number, syncId?: string): string {
    const sync = syncId === undefined ? undefined : this.syncs.get(syncId);
    if (sync && (sync.status !== "open" || sourceOf(sync) !== sourceOf(observation))) return "SYNC_CONFLICT";
    const content = JSON.stringify({ ...observation, observed_at: 0 });
    const earlier = this.facts.find(({ id }) => id === observation.observation_id);
    if (earlier && !earlier.erased && !earlier.blanked && earlier.content !== content) return "CONFLICT";
    const fact = earlier ?? this.newFact(observation, now, content);
    if (!earlier && isCorrection(fact)) {
      const target = this.facts.find(({ id }) => id === fact.data.attributes.target_observation_id);
      if (!target || isCorrection(target) || target.correctedAt) return "CORRECTION_CONFLICT";
      target.correctedAt = now;
      fact.corrects = target.erased ? { ...target, sweeps: [] } : target;
    }
    if (!earlier) this.facts.push(fact);
    sync?.members.add(fact.id);
    if (fact.kind === "entity.observed" && (!earlier || sync) && !fact.forgotten) this.notePresence(fact, true, now);
    return earlier ? "duplicate" : "accepted";
  }

  startSync(sync: any, now: number) {
    this.syncs.set(sync.sync_id, { ...sync, status: "open", members: new Set(), opened: this.pos, activeAt: now });
  }

  /** The number of entities deleted, or the refusal. */
  completeSync(id: string, count: number, now: number) {
    const sync = this.syncs.get(id);
    if (sync.status !== "open" || (sync.authoritative_deletion && count !== sync.members.size)) return "SYNC_CONFLICT";
    sync.status = "completed";
    let deleted = 0;
    for (const key of sync.authoritative_deletion ? unique(this.presence.map((note) => note.fact.key)) : []) {
      const latest = (source: string) =>
        this.presence.findLast(({ fact }) => fact.key === key && sourceOf(fact) === source);
      const own = latest(sourceOf(sync));
      const earlier = this.about(key, undefined, NOW);
      if (!own?.present || own.pos > sync.opened || earlier.length === 0) continue;
      const { subject } = own.fact;
      if (
        !(sync.scope?.types ?? [subject.type]).includes(subject.type) ||
        !subject.id.startsWith(sync.scope?.id_prefix ?? "")
      )
        continue;
      this.notePresence(own.fact, false, now);
      if (unique(this.presence.map(({ fact }) => sourceOf(fact))).some((source) => latest(source)?.present)) continue;
      const source = { system: "sensus-reconciliation", instance: "runtime" };
      const deletion = {
        kind: "entity.observed",
        subject,
        source,
        occurred_at: new Date(now).toISOString(),
        data: { lifecycle: "deleted" },
      };
      this.facts.push({ ...this.newFact(deletion, now, ""), sweeps: earlier });
      deleted++;
    }
    return deleted;
  }

  /** The number of facts erased. */
  erase({ subject, observation_id }: any) {
    const doomed = this.facts.filter(
      (fact) => !fact.erased && (subject ? fact.key === keyOf(subject) : fact.id === observation_id),
    );
    for (const fact of doomed) fact.erased = true;
    for (const fact of subject ? this.facts.filter(({ erased }) => !erased) : []) {
      const mentions = ["target", "actor"].filter(
        (role) => fact.data[role] && keyOf(fact.data[role]) === keyOf(subject),
      );
      for (const role of mentions) fact.data[role] = { ...ERASED, of: `${keyOf(subject)} ${this.pos}` };
      if (mentions.length > 0 || fact.labels?.container === subject.id) fact.blanked = true;
    }
    this.pos++;
    const isInUse = (key: string) =>
      this.facts.some(
        (fact) => !fact.erased && (fact.key === key || (fact.data.target && keyOf(fact.data.target) === key)),
      );
    for (const fact of this.facts) if (!isInUse(fact.key)) fact.forgotten = true;
    this.presence = this.presence.filter(({ fact }) => !fact.forgotten);
    return doomed.length;
  }

  private newFact(observation: any, now: number, content: string) {
    const fact = structuredClone(observation);
    return {
      ...fact,
      id: fact.observation_id,
      key: keyOf(fact.subject),
      at: Date.parse(fact.occurred_at),
      receivedAt: now,
      pos: ++this.pos,
      content,
    };
  }

  private notePresence(fact: any, present: boolean, receivedAt: number) {
    this.presence.push({ fact, present, receivedAt, pos: ++this.pos });
  }

  // Reading

  mayRead(fact: any, reader: Reader): boolean {
    if (!reader) return true;
    if (fact.sweeps) return fact.sweeps.some((earlier: any) => this.mayRead(earlier, reader));
    if (fact.corrects && !this.mayRead(fact.corrects, reader)) return false;
    const gates = this.facts.filter((gate) => isGate(gate) && !gate.correctedAt && sourceOf(gate) === sourceOf(fact));
    const applying = gates.filter((gate) => gate.key === fact.key || gate.subject.id === fact.labels?.container);
    const inForce = unique(applying.map(({ key }) => key)).map(
      (key) => last(applying.filter((gate) => gate.key === key)).data.attributes.access,
    );
    return [fact.access ?? this.settings.default_access ?? {}, ...inForce.filter(Boolean)].every(
      ({ classification, allow, deny }) => {
        const level = classification ?? this.settings.default_access?.classification ?? "internal";
        const has = (list: string[]) => list.some((principal) => reader.principals.includes(principal));
        return LEVELS.indexOf(level) <= LEVELS.indexOf(reader.clearance) && !has(deny ?? []) && (!allow || has(allow));
      },
    );
  }

  standing(reader: Reader, { at, knownAt }: When, test: (fact: any) => boolean) {
    const isBelieved = (fact: any) =>
      !fact.erased && fact.at <= at && fact.receivedAt <= knownAt && !(fact.correctedAt <= knownAt);
    return this.facts.filter((fact) => test(fact) && isBelieved(fact) && this.mayRead(fact, reader));
  }

  about(key: string, reader: Reader, when: When) {
    return this.standing(reader, when, (fact) => fact.key === key && !isControl(fact));
  }

  /** Each source's last word on each field, the winner first. */
  fields(key: string, reader: Reader, when: When) {
    const facts = this.about(key, reader, when);
    const sweep = last(facts.filter(({ sweeps }) => sweeps));
    const isBack = this.presence.some(
      (note) =>
        note.present &&
        note.fact.key === key &&
        note.pos > sweep?.pos &&
        note.receivedAt <= Math.min(when.at, when.knownAt) &&
        this.mayRead(note.fact, reader),
    );
    const said = facts
      .filter(({ sweeps }) => !(sweeps && isBack))
      .flatMap((fact) => {
        const { name, lifecycle, attributes = {}, field, operation, value } = fact.data;
        if (fact.kind === "state.observed")
          return [{ ...fact, field: `state.${field}`, value: operation === "set" ? value : null }];
        if (fact.kind !== "entity.observed") return [];
        const all = Object.entries({ name, lifecycle }).concat(
          Object.entries(attributes).map(([attribute, to]) => [`attributes.${attribute}`, to]),
        );
        return all.filter(([, to]) => to !== undefined).map(([path, to]) => ({ ...fact, field: path, value: to }));
      });
    const ranked = unique(said.map(({ field }) => field)).map((field) => {
      const line = this.settings.precedence?.find(
        (one: any) => one.field === field || (one.field.endsWith("*") && field.startsWith(one.field.slice(0, -1))),
      );
      const rank = (claim: any) => {
        const place = (line?.sources ?? []).findIndex(
          (name: string) => name === claim.source.system || name === sourceOf(claim),
        );
        return claim.sweeps ? -1 : place < 0 ? 99 : place;
      };
      const claims = said.filter((claim) => claim.field === field);
      const latest = unique(claims.map(sourceOf)).map((source) =>
        last(claims.filter((claim) => sourceOf(claim) === source)),
      );
      return [field, latest.sort((a, b) => rank(a) - rank(b) || b.at - a.at || b.pos - a.pos)] as const;
    });
    return new Map<string, any[]>(ranked);
  }

  /** How many of these entities are listed with each pair of winning values of two fields. */
  groups(keys: string[], reader: Reader, by: string[]) {
    const pairs = keys
      .filter((key) => this.isListed(key, reader))
      .map((key) => by.map((field) => String(this.fields(key, reader, NOW).get(field)?.[0].value ?? null)).join());
    return unique(pairs)
      .map((pair) => `${pair} ${pairs.filter((other) => other === pair).length}`)
      .sort();
  }

  series(key: string, reader: Reader, when: When) {
    const samples = this.about(key, reader, when).filter(({ kind }) => kind === "metric.observed");
    return unique(samples.map(({ data }) => data.unit)).map((unit) =>
      samples
        .filter(({ data }) => data.unit === unit)
        .sort(laterInSource)
        .reverse(),
    );
  }

  /** Lines that describe an entity, or undefined if it does not exist. */
  inspect(key: string, reader: Reader, when = NOW) {
    const facts = this.about(key, reader, when);
    if (facts.length === 0) return undefined;
    const fields = this.fields(key, reader, when);
    const lines = [
      `updated_at ${Math.max(...facts.map(({ at }) => at))}`,
      ...(fields.has("lifecycle") ? [] : ["lifecycle active"]),
    ];
    for (const [field, claims] of fields) {
      if (claims[0].value !== null) lines.push(`${field} ${claims[0].value}`);
      if (claims.some(({ value }) => value !== claims[0].value))
        lines.push(`conflict ${field} ${claims.map((claim) => `${sourceOf(claim)}=${claim.value}`)}`);
    }
    const edges = this.standing(reader, when, ({ kind }) => kind === "relation.observed");
    const nameOf = ({ key: from, data }: any) => `${from} ${data.relation} ${keyOf(data.target)} ${data.target.of}`;
    for (const name of unique(edges.map(nameOf))) {
      const same = edges.filter((edge) => nameOf(edge) === name);
      if (
        !unique(same.map(sourceOf)).some(
          (source) => last(same.filter((edge) => sourceOf(edge) === source)).data.status === "active",
        )
      )
        continue;
      const [{ key: from, data }] = same;
      if (from === key) lines.push(`outgoing ${data.relation} ${keyOf(data.target)}`);
      if (keyOf(data.target) === key) lines.push(`incoming ${data.relation} ${from}`);
    }
    for (const [current, previous] of this.series(key, reader, when))
      lines.push(`change ${current.data.unit} ${previous?.data.value} ${current.data.value}`);
    const [newest, before] = this.runs(key, reader, when)
      .filter(({ isDone }) => isDone)
      .reverse();
    if (newest) lines.push(`change second ${before?.seconds} ${newest.seconds}`);
    return lines.sort();
  }

  /** The measure from `asked` to `answered`, cancelled by `dropped`. */
  runs(key: string, reader: Reader, when = NOW) {
    const roles = ["asked", "answered", "dropped"];
    const events = this.about(key, reader, when).filter(({ data }) => roles.includes(data.type));
    const runs: any[] = [];
    for (const { at, data } of events.sort(
      (a, b) => a.at - b.at || roles.indexOf(a.data.type) - roles.indexOf(b.data.type),
    )) {
      const run = runs.at(-1);
      if (data.type === "asked" && !run?.isOpen) runs.push({ at, isOpen: true });
      if (data.type !== "asked" && run?.isOpen)
        Object.assign(run, { isOpen: false, isDone: data.type === "answered", seconds: (at - run.at) / 1000 });
    }
    return runs;
  }

  timeline(key: string, reader: Reader) {
    const facts = this.standing(
      reader,
      NOW,
      (fact) => fact.key === key && ["event.occurred", "state.observed"].includes(fact.kind),
    );
    return facts.sort(laterInSource).map(({ id, data }) => `${id} ${data.actor?.type}`);
  }

  isListed(key: string, reader: Reader) {
    return this.inspect(key, reader)?.includes("lifecycle deleted") === false;
  }

  /** Sample values that must appear in no Signal. */
  forbiddenValues(reader: Reader): number[] {
    const samples = this.facts.filter(({ kind }) => kind === "metric.observed");
    return samples
      .filter((fact) => fact.erased || fact.correctedAt || !this.mayRead(fact, reader))
      .map(({ data }) => data.value);
  }
}

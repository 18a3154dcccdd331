// A made-up software company as raw facts. While it writes each change's story it notes whose turn that leaves it, so
// tests have an answer that owes nothing to the product. It imports nothing from the product.
import { probit } from "simple-statistics";
import { type Random, seeded } from "./random.js";

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

const TEAM_NAMES = ["Payments", "Search", "Mobile", "Identity", "Platform"];
const LOGINS = ["ana", "bo", "cy", "dee", "eli", "fay", "gus", "hal", "ida", "jo", "kai", "lee"];
const PARTS = ["api", "web", "worker"];
const VERBS = ["Retry", "Cache", "Validate", "Simplify", "Speed up", "Log", "Batch"];
const NOUNS = ["refund requests", "the settings page", "token refresh", "search results", "webhook deliveries"];
const MILESTONES = ["v2.4", "v2.5", undefined, undefined];

export interface Ref {
  type: string;
  id: string;
}

export interface Happening {
  type: string;
  at: number;
  actor?: string;
}

interface Item {
  ref: Ref;
  key: string;
  team: string;
  repository: string;
  author: string;
  createdAt: number;
  closedAt?: number;
  labels: string[];
  milestone: string | undefined;
  events: Happening[];
}

export interface Change extends Item {
  mergedAt?: number;
  turn?: { of: string; since: number; waitingOn: string[] };
}

interface Place {
  team: string;
  repository: Ref;
  path: string;
  people: string[];
}

export interface CompanyShape {
  teams: number;
  days: number;
  /** For each team, on a working day. */
  changesADay: number;
  now: number;
  seed?: number;
}

const iso = (ms: number) => new Date(ms).toISOString();
const isWeekend = (ms: number) => [0, 6].includes(new Date(ms).getUTCDay());
const personOf = (key: string) => ({ type: "person", id: `gitlab/user/${key.slice(1)}` });

export class Company {
  readonly changes: Change[] = [];
  readonly issues: Item[] = [];
  readonly deployments: (Happening & { team: string })[] = [];
  private readonly random: Random;
  private readonly pending: object[] = [];
  private readonly numbers = new Map<string, number>();
  private count = 0;

  constructor(readonly shape: CompanyShape) {
    this.random = seeded(shape.seed ?? 1);
  }

  /** All its facts, in batches, a day at a time. */
  *batches(): Generator<object[]> {
    const { teams, days, changesADay, now } = this.shape;
    const start = Math.floor(now / DAY_MS - days) * DAY_MS;
    const places = Array.from({ length: teams }, (_, index) => this.addTeam(index, start));
    for (let day = start; day < now; day += DAY_MS) {
      for (const own of isWeekend(day) ? [] : places) {
        const sometime = () => day + Math.floor((8 + 9 * this.random.next()) * 3600) * 1000;
        for (let n = this.random.below(2 * changesADay + 1); n > 0; n--)
          this.addChange(this.random.pick(own), sometime());
        for (let n = this.random.below(changesADay / 2 + 1); n > 0; n--)
          this.addIssue(this.random.pick(own), sometime());
        this.addDeployment(this.random.pick(own), sometime());
      }
      while (this.pending.length >= 1000) yield this.pending.splice(0, 1000);
    }
    yield this.pending.splice(0);
  }

  private say(kind: string, subject: Ref, at: number, data: object, url?: string) {
    this.pending.push({
      spec_version: "sensus/0.1",
      observation_id: `${subject.id}/${this.count++}`,
      tenant_id: "default",
      kind,
      subject,
      occurred_at: iso(at),
      observed_at: iso(at),
      source: { system: "gitlab", instance: "acme" },
      evidence: url ? [{ type: "source_record", ref: url }] : undefined,
      data,
    });
  }

  private link(subject: Ref, relation: string, target: Ref, at: number) {
    this.say("relation.observed", subject, at, { relation, target, status: "active" });
  }

  private addTeam(index: number, at: number): Place[] {
    const team = TEAM_NAMES[index] ?? `Team ${index + 1}`;
    const slug = team.toLowerCase().replace(" ", "-");
    const ref = { type: "organization.team", id: slug };
    const people = LOGINS.map((login) => `@${login}${index === 0 ? "" : index + 1}`);
    this.say("entity.observed", ref, at, { name: team });
    for (const key of people)
      this.say("entity.observed", personOf(key), at, { name: key.slice(1), attributes: { key } });
    return PARTS.map((part, number) => {
      const [path, repository] = [
        `acme/${slug}-${part}`,
        { type: "software.repository", id: `gitlab/${10 * index + number}` },
      ];
      this.say("entity.observed", repository, at, { name: path, attributes: { key: path } });
      this.link(repository, "organization.owned_by", ref, at);
      return { team, repository, path, people };
    });
  }

  /** A rough wait of about so many hours, which skips the weekend. */
  private after(at: number, hours: number) {
    let end = at + 1000 * Math.ceil(3600 * hours * Math.exp(1.2 * probit(Math.max(this.random.next(), 1e-6))));
    while (isWeekend(end)) end += DAY_MS;
    return end;
  }

  private newItem({ team, repository, path, people }: Place, type: string, sign: string, createdAt: number): Item {
    const { pick, chance } = this.random;
    const number = (this.numbers.get(path + sign) ?? 0) + 1;
    this.numbers.set(path + sign, number);
    return {
      ref: { type, id: `${repository.id}${sign}${number}` },
      key: `${path}${sign}${number}`,
      team,
      repository: path,
      author: pick(people),
      createdAt,
      labels: ["bug", "feature", "debt"].filter(() => chance(0.35)),
      milestone: this.shape.now - createdAt < 40 * DAY_MS ? pick(MILESTONES) : undefined,
      events: [],
    };
  }

  private urlOf({ key }: Item) {
    return `https://gitlab.example.com/${key.replace("!", "/-/merge_requests/").replace("#", "/-/issues/")}`;
  }

  /** Reports an event, unless it lies in the future, and says which. */
  private happen(item: Item, type: string, at: number, actor?: string, more: object = {}) {
    if (at > this.shape.now) return false;
    item.events.push({ type: `software.${type}`, at, actor });
    this.say(
      "event.occurred",
      item.ref,
      at,
      { type: `software.${type}`, actor: actor && personOf(actor), ...more },
      this.urlOf(item),
    );
    return true;
  }

  private describe(item: Change, place: Place) {
    const { ref, key, labels, milestone, createdAt, closedAt, mergedAt, author } = item;
    const [created_at, closed_at, merged_at] = [createdAt, closedAt, mergedAt].map((time) => time && iso(time));
    const name = `${this.random.pick(VERBS)} ${this.random.pick(NOUNS)}`;
    const attributes = { key, labels, milestone, url: this.urlOf(item), created_at, closed_at, merged_at };
    this.say("entity.observed", ref, item.events.at(-1)?.at ?? createdAt, { name, attributes }, this.urlOf(item));
    this.link(ref, "software.belongs_to", place.repository, createdAt);
    this.link(ref, "software.authored_by", personOf(author), createdAt);
  }

  private setState({ ref }: Item, field: string, value: string, at: number) {
    this.say("state.observed", ref, at, { field: `software.${field}`, operation: "set", value });
  }

  private addChange(place: Place, opened: number) {
    if (opened > this.shape.now) return;
    const change: Change = this.newItem(place, "software.change", "!", opened);
    this.changes.push(change);
    this.tellStory(change, place);
    const status = change.mergedAt ? "merged" : change.closedAt ? "closed" : "open";
    this.setState(change, "change_status", status, change.closedAt ?? opened);
    this.describe(change, place);
  }

  /** Rounds of review until it is merged, closed or forgotten, or the present is reached. */
  private tellStory(change: Change, { people }: Place) {
    const { pick, chance, below } = this.random;
    const { author } = change;
    // A few people do most of the reviewing.
    const reviewer = pick(people.filter((person) => person !== author).slice(0, 3 + below(9)));
    let at = change.createdAt;
    const hand = (of: string) => {
      change.turn = { of, since: at, waitingOn: [of === "reviewers" ? reviewer : author] };
    };
    const next = (type: string, hours: number, actor: string, more?: object) => {
      at = this.after(at, hours);
      return !chance(0.002) && this.happen(change, type, at, actor, more);
    };
    this.happen(change, "change_opened", at, author);
    this.happen(change, "review_requested", at, author);
    this.happen(change, "reviewer_requested", at, author, { object: personOf(reviewer) });
    hand("reviewers");
    for (let round = 1; chance(0.4); round++) {
      if (!next("review_completed", 3, reviewer, { attributes: { verdict: pick(["commented", "changes_requested"]) } }))
        return;
      hand("author");
      if (chance(0.08)) return this.end(change, "change_closed", this.after(at, 40));
      if (!next("change_pushed", 4, author, { attributes: { commit: `${round}` } })) return;
      hand("reviewers");
      this.happen(change, "author_replied", at, author);
    }
    if (!next("review_completed", 3, reviewer, { attributes: { verdict: "approved" } })) return;
    hand("merger");
    if (!chance(0.002)) this.end(change, "change_merged", this.after(at, 1));
  }

  private end(change: Change, type: string, at: number) {
    if (this.happen(change, type, at, change.author))
      Object.assign(change, { turn: undefined, closedAt: at, mergedAt: type === "change_merged" ? at : undefined });
  }

  private addIssue(place: Place, opened: number) {
    if (opened > this.shape.now) return;
    const issue = this.newItem(place, "software.work_item", "#", opened);
    this.issues.push(issue);
    this.happen(issue, "work_item_opened", opened, issue.author);
    this.setState(issue, "lifecycle_stage", "todo", opened);
    const closed = this.after(opened, 100);
    if (!this.random.chance(0.15) && this.happen(issue, "work_item_closed", closed, issue.author)) {
      issue.closedAt = closed;
      this.setState(issue, "lifecycle_stage", "done", closed);
    }
    this.describe(issue, place);
  }

  private addDeployment({ team, repository }: Place, at: number) {
    if (at > this.shape.now) return;
    const type = "software.deployment_finished";
    this.deployments.push({ team, type, at });
    this.say("event.occurred", repository, at, { type, attributes: { result: "success", environment: "production" } });
  }
}

import { probit } from "simple-statistics";
import { calendarOf } from "../measures/calendar.js";
import { RELATION, STATE, TYPE } from "../packs/software/vocabulary.js";
import { type EntityRef, PROTOCOL } from "../protocol/observation.js";
import { numericDigest } from "../util/json.js";
import { DAY, formatTime, HOUR, type Micros } from "../util/time.js";

const TEAMS = ["Payments", "Search", "Mobile", "Identity", "Platform"];
const REPOSITORIES = ["api", "web"];
const TITLES = [
  "Retry on timeout",
  "Fix flaky test",
  "Add request tracing",
  "Update dependencies",
  "Cache look-ups",
  "Simplify the config",
  "Handle empty input",
];
const HISTORY_DAYS = 91;
const CHANGES_A_DAY = 8;
const AUTHORS = 8;
const USUAL_WAIT_HOURS = 3;
const SLOWDOWN = { days: 16, factors: [6, 2] };

/**
 * Generates the facts of a made-up company, with no metric and no rule among them. Only the dates differ between runs.
 */
export class SampleCompany {
  readonly facts: object[] = [];
  private readonly calendar = calendarOf({});
  private draws = 0;

  constructor(
    private readonly tenant: string,
    private readonly now: Micros,
    teams = TEAMS.length,
  ) {
    for (let index = 0; index < teams; index++) this.addTeam(TEAMS[index] ?? `Team ${index + 1}`, index === 0);
    this.addMatters();
  }

  private random(): number {
    return (numericDigest(`draw ${this.draws++}`) + 0.5) / 2 ** 52;
  }

  private add(system: string, kind: string, subject: EntityRef, at: Micros, data: object, more: object = {}): void {
    if (at > this.now) return;
    const time = formatTime(Math.floor(at / 1e6) * 1e6);
    const identity = { spec_version: PROTOCOL, observation_id: `demo-${this.facts.length}`, tenant_id: this.tenant };
    this.facts.push({
      ...identity,
      kind,
      subject,
      occurred_at: time,
      observed_at: time,
      source: { system, instance: "demo" },
      data,
      ...more,
    });
  }

  private link(
    system: string,
    subject: EntityRef,
    relation: string,
    target: EntityRef,
    at: Micros,
    more?: object,
  ): void {
    this.add(system, "relation.observed", subject, at, { relation, target, status: "active" }, more);
  }

  private addTeam(name: string, isSlow: boolean): void {
    const start = this.now - HISTORY_DAYS * DAY;
    const team = { type: TYPE.team, id: name.toLowerCase().replace(" ", "-") };
    this.add("backstage", "entity.observed", team, start, { name });
    const repositories = REPOSITORIES.map((part) => ({ type: TYPE.repository, id: `acme/${team.id}-${part}` }));
    for (const repository of repositories) {
      this.add("gitlab", "entity.observed", repository, start, { name: repository.id });
      this.link("backstage", repository, RELATION.ownedBy, team, start);
    }
    let number = 0;
    for (let at = start; at < this.now; number++) {
      const place = Math.floor(this.random() * repositories.length);
      const factor = isSlow && at > this.now - SLOWDOWN.days * DAY ? (SLOWDOWN.factors[place] ?? 1) : 1;
      const author = { type: TYPE.person, id: `${team.id}-author-${Math.floor(this.random() * AUTHORS)}` };
      this.addChange(
        repositories[place] as EntityRef,
        number + 1,
        author,
        at,
        factor * USUAL_WAIT_HOURS * Math.exp(0.9 * probit(this.random())),
      );
      at = this.workedFor(at, (48 * this.random()) / CHANGES_A_DAY);
    }
  }

  private workedFor(from: Micros, hours: number): Micros {
    return this.calendar.after(from, `${Math.ceil(hours * 3600)}s`);
  }

  private addChange(
    repository: EntityRef,
    number: number,
    author: EntityRef,
    ready: Micros,
    waitHours: number,
    more: object = {},
  ): void {
    const subject = { type: TYPE.change, id: `${repository.id}!${number}` };
    const resolver = {
      capability: "gitlab.merge_request.read",
      arguments: { project: repository.id, merge_request_iid: number },
    };
    const cited = {
      evidence: [
        {
          type: "source_record",
          ref: `https://gitlab.example.com/${repository.id}/-/merge_requests/${number}`,
          resolver,
        },
      ],
      ...more,
    };
    const reviewed = this.workedFor(ready, waitHours);
    this.add("gitlab", "entity.observed", subject, ready, { name: TITLES[number % TITLES.length] }, cited);
    this.link("gitlab", subject, RELATION.belongsTo, repository, ready, more);
    this.add("gitlab", "event.occurred", subject, ready, { type: "software.review_requested", actor: author }, cited);
    this.add("gitlab", "event.occurred", subject, reviewed, { type: "software.review_completed" }, cited);
    this.add("gitlab", "event.occurred", subject, reviewed + HOUR, { type: "software.change_merged" }, cited);
  }

  /** Adds the cases that the demo shows off: a stuck work item, two sources that disagree, and a restricted change. */
  private addMatters(): void {
    const daysAgo = (days: number): Micros => this.now - days * DAY;
    const item = { type: TYPE.workItem, id: "SRCH-212" };
    this.add("jira", "entity.observed", item, daysAgo(25), {
      name: "Move the index to the new cluster",
      attributes: { key: item.id },
    });
    this.link("jira", item, RELATION.ownedBy, { type: TYPE.team, id: "search" }, daysAgo(25));
    this.add("jira", "state.observed", item, daysAgo(20), {
      field: STATE.lifecycleStage,
      operation: "set",
      value: "in_progress",
    });

    const api = { type: TYPE.repository, id: "acme/payments-api" };
    this.add("backstage", "entity.observed", api, daysAgo(40), { attributes: { tier: 1 } });
    this.add("gitlab", "entity.observed", api, daysAgo(10), { attributes: { tier: 2 } });

    const restricted = { access: { classification: "restricted" } };
    const identity = { type: TYPE.repository, id: "acme/identity-api" };
    this.addChange(identity, 9001, { type: TYPE.person, id: "identity-author-0" }, daysAgo(6), 1000, restricted);
    this.add(
      "gitlab",
      "entity.observed",
      { type: TYPE.change, id: `${identity.id}!9001` },
      daysAgo(5),
      { name: "Close the token replay hole" },
      restricted,
    );
  }
}

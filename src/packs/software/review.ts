import type { EntityRef } from "../../protocol/observation.js";
import type { DerivedState, EventStory, PackEvent } from "../../protocol/pack.js";
import { refKey } from "../../protocol/refs.js";
import { compareText } from "../../util/collections.js";
import { canonicalJson } from "../../util/json.js";
import type { Micros } from "../../util/time.js";
import type { ReviewVerdict } from "./vocabulary.js";
import { CHANGE_EVENT, RUN_EVENT, STATE, TYPE } from "./vocabulary.js";

export type Turn = "reviewers" | "author" | "merger";

/** More of those who took part than this would say little about who should act. */
const REVIEWERS_NAMED = 3;

/** Events that share an instant count in this order, whatever order they arrived in. */
const ORDER: readonly string[] = [
  CHANGE_EVENT.opened,
  CHANGE_EVENT.pushed,
  CHANGE_EVENT.reopened,
  CHANGE_EVENT.ready,
  CHANGE_EVENT.reviewerRemoved,
  CHANGE_EVENT.reviewerRequested,
  CHANGE_EVENT.dismissed,
  CHANGE_EVENT.replied,
  CHANGE_EVENT.reviewed,
  RUN_EVENT.pipeline,
  CHANGE_EVENT.drafted,
  CHANGE_EVENT.closed,
  CHANGE_EVENT.merged,
];

export const CHANGE_STORY: EventStory = {
  events: ORDER,
  detailed: ORDER.filter(
    (type) =>
      ![
        CHANGE_EVENT.replied,
        CHANGE_EVENT.reopened,
        CHANGE_EVENT.drafted,
        CHANGE_EVENT.closed,
        CHANGE_EVENT.merged,
      ].some((plain) => plain === type),
  ),
  begins: [CHANGE_EVENT.ready, CHANGE_EVENT.reopened],
  ends: [CHANGE_EVENT.drafted, CHANGE_EVENT.closed, CHANGE_EVENT.merged],
  resets: [CHANGE_EVENT.merged],
  authorFrom: [CHANGE_EVENT.opened, CHANGE_EVENT.ready],
};

export function inOrder<Event extends PackEvent>(events: readonly Event[]): Event[] {
  const content = ({ actor, object, attributes }: Event): string => canonicalJson([actor, object, attributes]);
  return events.toSorted(
    (a, b) => a.at - b.at || ORDER.indexOf(a.type) - ORDER.indexOf(b.type) || compareText(content(a), content(b)),
  );
}

export interface StandingVerdict {
  reviewer: EntityRef | undefined;
  verdict: ReviewVerdict;
  at: Micros;
}

export interface LastRun {
  workflow: unknown;
  result: unknown;
  at: Micros;
}

function keyOf(person: EntityRef | undefined): string {
  return person ? refKey(person) : "";
}

/** How the review of one change stands, after the events that it has been given so far. */
export class Review {
  author: EntityRef | undefined;
  /** Each reviewer's last word, oldest first. A plain comment leaves an approval or a request for changes standing. */
  readonly verdicts = new Map<string, StandingVerdict>();
  /** The people and teams who were asked, and have not reviewed since. */
  readonly asked = new Map<string, EntityRef>();
  /** The last result of each check on the latest commit. */
  readonly checks = new Map<string, LastRun>();
  private commit: unknown;
  isOpen = false;
  private isDraft = true;
  /** Why it is the author's turn, if it is. Passing checks hand it back only if no reviewer is waiting for an answer. */
  private authorOwes: "answer" | "checks" | undefined;
  /** Someone has asked for a review since the last one. */
  private isAsking = false;
  hasBeenReviewed = false;

  get turn(): Turn | undefined {
    if (!this.isOpen || this.isDraft) return undefined;
    if (this.authorOwes) return "author";
    return this.isApproved ? "merger" : "reviewers";
  }

  /** Which wait for a review is running. Unlike the reviewers' turn, a failing check does not interrupt it. */
  get round(): "first" | "later" | undefined {
    if (!this.turn || !this.isAsking || this.isApproved) return undefined;
    return this.hasBeenReviewed ? "later" : "first";
  }

  get waitingOn(): EntityRef[] {
    if (this.turn !== "reviewers") return this.turn && this.author ? [this.author] : [];
    const undecided = [...this.verdicts.values()].filter(({ verdict }) => verdict !== "approved");
    const named = (verdicts: StandingVerdict[]): EntityRef[] => verdicts.flatMap(({ reviewer }) => reviewer ?? []);
    const needed = [
      ...this.asked.values(),
      ...named(undecided.filter(({ verdict }) => verdict === "changes_requested")),
    ];
    return needed.length > 0 ? needed : named(undecided).slice(-REVIEWERS_NAMED).reverse();
  }

  private get isApproved(): boolean {
    let isApproved = false;
    for (const { verdict } of this.verdicts.values()) {
      if (verdict === "changes_requested") return false;
      isApproved ||= verdict === "approved";
    }
    return isApproved;
  }

  take(event: PackEvent): void {
    const { type, actor, object, attributes } = event;
    switch (type) {
      case CHANGE_EVENT.opened:
        this.author ??= actor;
        this.isOpen = true;
        return;
      case CHANGE_EVENT.ready:
        this.author ??= actor;
        [this.isOpen, this.isDraft] = [true, false];
        this.askForReview();
        return;
      case CHANGE_EVENT.reopened:
        this.isOpen = true;
        this.askForReview();
        return;
      case CHANGE_EVENT.reviewerRequested:
        if (object && keyOf(object) === keyOf(this.author)) return;
        if (object) this.asked.set(keyOf(object), object);
        this.verdicts.delete(keyOf(object));
        this.askForReview();
        return;
      case CHANGE_EVENT.reviewerRemoved:
        this.asked.delete(keyOf(object));
        return;
      case CHANGE_EVENT.dismissed:
        this.dismiss(object);
        return;
      case CHANGE_EVENT.replied:
        this.askForReview();
        return;
      case CHANGE_EVENT.pushed:
        this.commit = attributes?.commit;
        this.checks.clear();
        this.authorOwes = undefined;
        return;
      case CHANGE_EVENT.reviewed:
        this.review(event);
        return;
      case RUN_EVENT.pipeline:
        this.check(event);
        return;
      case CHANGE_EVENT.drafted:
        this.isDraft = true;
        return;
      case CHANGE_EVENT.closed:
      case CHANGE_EVENT.merged:
        this.isOpen = false;
    }
  }

  private askForReview(): void {
    this.authorOwes = undefined;
    this.isAsking = true;
  }

  /** Without a reviewer, every approval is dismissed. */
  private dismiss(reviewer: EntityRef | undefined): void {
    for (const [key, { verdict }] of this.verdicts)
      if (reviewer ? key === keyOf(reviewer) : verdict === "approved") this.verdicts.delete(key);
    this.askForReview();
  }

  private review({ actor, attributes, at }: PackEvent): void {
    if (actor && keyOf(actor) === keyOf(this.author)) return;
    const given = attributes?.verdict;
    const verdict = given === "approved" || given === "changes_requested" ? given : "commented";
    const [key, before] = [keyOf(actor), this.verdicts.get(keyOf(actor))];
    this.verdicts.delete(key);
    this.verdicts.set(
      key,
      verdict === "commented" && before && before.verdict !== verdict ? before : { reviewer: actor, verdict, at },
    );
    // Sensus does not know who is in a team, so any review answers a request to one.
    for (const [asked, { type }] of this.asked) if (asked === key || type !== TYPE.person) this.asked.delete(asked);
    [this.isAsking, this.hasBeenReviewed] = [false, true];
    if (this.isApproved) {
      if (verdict === "approved") this.authorOwes = undefined;
    } else if (verdict !== "approved") this.authorOwes = "answer";
  }

  private check({ attributes: { workflow, trigger, commit, result } = {}, at }: PackEvent): void {
    if (commit !== undefined && this.commit !== undefined && commit !== this.commit) return;
    if (result !== "failure" && result !== "success") return;
    this.checks.set(canonicalJson([workflow, trigger]), { workflow, result, at });
    if (result === "failure") this.authorOwes ??= "checks";
    else if (this.authorOwes === "checks" && [...this.checks.values()].every((check) => check.result === "success"))
      this.authorOwes = undefined;
  }
}

export function reviewAfter(events: readonly PackEvent[]): Review {
  const review = new Review();
  for (const event of inOrder(events)) review.take(event);
  return review;
}

function following(read: (review: Review) => string | undefined): DerivedState["follow"] {
  return (events) => {
    let review = new Review();
    return inOrder(events).map((event) => {
      review.take(event);
      if (event.type === CHANGE_EVENT.merged) review = new Review();
      return { event, value: read(review) };
    });
  };
}

export const SOFTWARE_STATES: readonly DerivedState[] = [
  {
    field: STATE.turn,
    values: ["reviewers", "author", "merger"] satisfies Turn[],
    story: CHANGE_STORY,
    follow: following(({ turn }) => turn),
    waitingOn: (events) => reviewAfter(events).waitingOn,
  },
  {
    field: STATE.reviewRound,
    values: ["first", "later"],
    isHidden: true,
    story: CHANGE_STORY,
    follow: following(({ round }) => round),
  },
];

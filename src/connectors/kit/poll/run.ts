import { plural } from "../../../util/numbers.js";
import { type PollOptions, PollRun } from "../../common/poll-run.js";
import { QuickAnswers } from "../record/bots.js";

/** A poll of a source that has projects. It also reports how many it has read, and what it learned about bots. */
export class ProjectPollRun extends PollRun {
  override readonly counts = { requests: 0, facts: 0, items: 0, projects: 0, projectsDone: 0, reviewsWithdrawn: 0 };
  readonly quickAnswers = new QuickAnswers();

  constructor(
    options: PollOptions,
    private readonly bots: readonly string[],
  ) {
    super(options);
  }

  override describe(isDone: boolean): string {
    const { projects, projectsDone } = this.counts;
    const where = projects === 0 ? "" : `${isDone ? "" : `${projectsDone} of `}${plural(projects, "project")}, `;
    return where + super.describe(isDone);
  }

  override notices(): string[] {
    const { reviewsWithdrawn } = this.counts;
    return [
      ...(reviewsWithdrawn > 0 ? [`withdrew ${plural(reviewsWithdrawn, "review")} by listed bots`] : []),
      ...this.quickAnswers
        .suspects(this.bots)
        .map(
          ({ login, answered, withinAMinute }) =>
            `${login} answered ${withinAMinute} of ${plural(answered, "change")} within a minute. If it is a bot, add it to the connection's bots.`,
        ),
    ];
  }
}

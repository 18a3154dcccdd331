import type { Producer } from "../../../client/producer.js";
import { LOG_KEYS, type StatedBot } from "../../../protocol/checkpoint.js";
import { BOT_STATUS } from "../../../protocol/control.js";
import type { EntityRef } from "../../../protocol/observation.js";
import { refKey } from "../../../protocol/refs.js";
import { plural } from "../../../util/numbers.js";
import { MINUTE, type Micros } from "../../../util/time.js";
import type { Batch } from "../../common/batch.js";
import { commitEach } from "../../common/commit-each.js";
import { contentAddressedDraft, type FactContent, type FactEnvelope, fingerprint } from "../../common/emitted-state.js";
import type { ProjectReport, SourceEvent } from "../report.js";
import type { ProjectConnection } from "../settings.js";
import { ACCOUNTS, accountKey, accountsIn, metKey, personRef } from "./people.js";

const REVIEWED = "software.review_completed";
/** Release 0.1.0 kept a checkpoint for each review, named `review/<login>/<id>`. */
const FORMER_REVIEWS = "review/";

const FEWEST_ANSWERS = 5;
const ANSWERS_KEPT = 20;
/** Dependency bots that are often run under an ordinary account, which no vendor marks. */
const DEPENDENCY_BOT = /^(renovate([-_.]?bot)?|dependabot|snyk-bot|scala-steward)$/;

/** An account's response to one change. `change` is a digest, so that the checkpoint names no change. */
interface ChangeAnswer {
  change: string;
  at: Micros;
  isQuick: boolean;
}

/** What decides whether an account is a bot, apart from the config. */
interface KnownAccount {
  /** Erasing a person deletes the checkpoints that refer to them, so this field makes erasure find this one. */
  ref: EntityRef;
  /** It is in lower case. */
  login?: string | undefined;
  /** The vendor says that it is a bot. */
  isMarked?: boolean | undefined;
  /** The changes that it answered most recently. */
  answers: ChangeAnswer[];
}

function keysOfPerson(ref: EntityRef): string[] {
  return [accountKey(ref), metKey(ref), LOG_KEYS.bot + refKey(ref)];
}

export function accountKeys(connection: ProjectConnection, report: ProjectReport): string[] {
  return accountsIn(report).flatMap((account) => keysOfPerson(personRef(connection, account)));
}

function quickAnswers({ answers }: KnownAccount): number {
  return answers.filter(({ isQuick }) => isQuick).length;
}

/** Says whether the config, the vendor or its name decide what an account is, and otherwise nothing. */
function isDeclaredBot(
  { bots, people }: ProjectConnection,
  { login = "", isMarked }: KnownAccount,
): boolean | undefined {
  if (people?.includes(login)) return false;
  return bots?.includes(login) || isMarked || DEPENDENCY_BOT.test(login) || undefined;
}

function answersTooQuickly(account: KnownAccount): boolean {
  return account.answers.length >= FEWEST_ANSWERS && quickAnswers(account) > account.answers.length / 2;
}

/** Stores what is known of an account, and states its status if the log has another. Readers apply it to the past. */
function restateAccount(batch: Batch, connection: ProjectConnection, account: KnownAccount): void {
  const { name, type, url, readers } = connection;
  const statusKey = LOG_KEYS.bot + refKey(account.ref);
  const before = batch.inPresent(batch.get<StatedBot>(statusKey));
  const is_bot = isDeclaredBot(connection, account) ?? answersTooQuickly(account);
  batch.set(accountKey(account.ref), account);
  batch.set(metKey(account.ref), true);
  if (is_bot === (before?.is_bot ?? false)) return;
  const at = Math.max(batch.now, (before?.at ?? 0) + 1);
  // The status binds every reader. The fact itself is restricted, since the account may be known only in private projects.
  const envelope: FactEnvelope = {
    prefix: name,
    access: { classification: "restricted", allow: readers },
    evidence: { type: "source_record", ref: url ?? `${type}://${name}` },
  };
  const content: FactContent = {
    kind: "event.occurred",
    subject: account.ref,
    data: { type: BOT_STATUS, attributes: { is_bot } },
  };
  batch.add([contentAddressedDraft(envelope, content, at, at)]);
  batch.set(statusKey, { is_bot, at } satisfies StatedBot);
}

function withAnswer(answers: readonly ChangeAnswer[], answer: ChangeAnswer): ChangeAnswer[] {
  const { at, isQuick } = answers.find(({ change }) => change === answer.change) ?? answer;
  const merged = { ...answer, at: Math.min(at, answer.at), isQuick: isQuick || answer.isQuick };
  return [...answers.filter(({ change }) => change !== answer.change), merged]
    .sort((a, b) => a.at - b.at || a.change.localeCompare(b.change))
    .slice(-ANSWERS_KEPT);
}

/** Gives the times from which answers are timed. Its opening is one, because some bots also answer drafts. */
export function startsIn(events: readonly SourceEvent[]): Micros[] {
  return events
    .filter(({ type }) => type === "software.change_opened" || type === "software.review_requested")
    .map(({ at }) => at);
}

/** Learns from a report's events about the accounts that acted. `starts` are the change's starts from other reports. */
export function learnAccounts(
  batch: Batch,
  connection: ProjectConnection,
  report: ProjectReport,
  starts: readonly Micros[] = [],
): void {
  const { project, about = project, events = [] } = report;
  const allStarts = [...starts, ...startsIn(events)];
  const learned = new Map<string, KnownAccount>();
  for (const account of accountsIn(report)) {
    const ref = personRef(connection, account);
    const known = learned.get(ref.id) ?? batch.get<KnownAccount>(accountKey(ref));
    learned.set(ref.id, {
      ref,
      login: account.login?.toLowerCase() ?? known?.login,
      isMarked: account.isBot || known?.isMarked || undefined,
      answers: known?.answers ?? [],
    });
  }
  for (const { type, actor, at, isUndated } of events) {
    const account = actor && learned.get(personRef(connection, actor).id);
    // An undated approval may carry the time of the change's opening, which would make any person look instant.
    if (!account || type !== REVIEWED || isUndated || allStarts.length === 0) continue;
    const isQuick = allStarts.some((start) => at >= start && at - start <= MINUTE);
    account.answers = withAnswer(account.answers, { change: fingerprint(about.ref), at, isQuick });
  }
  for (const account of learned.values()) restateAccount(batch, connection, account);
}

/** Brings every known account's status into line with the config's `bots` and `people`. */
export async function restateBots(producer: Producer, connection: ProjectConnection): Promise<void> {
  await commitEach(producer, await producer.recall<{ reviewer: EntityRef }>({ prefix: FORMER_REVIEWS }), {
    keysOf: ([key, { reviewer }]) => [key, accountKey(reviewer)],
    add(batch, [key, { reviewer: ref }]) {
      const account: KnownAccount = { ref, login: key.split("/")[1], answers: [] };
      if (batch.get(key)) batch.set(accountKey(ref), batch.get(accountKey(ref)) ?? account);
      batch.set(key, null);
    },
  });
  await commitEach(producer, (await producer.recall<KnownAccount>({ prefix: ACCOUNTS })).values(), {
    keysOf: ({ ref }) => keysOfPerson(ref),
    add(batch, { ref }) {
      const account = batch.get<KnownAccount>(accountKey(ref));
      if (account) restateAccount(batch, connection, account);
    },
  });
}

/** Words, for each account that counts as a bot only because of its speed, why it does. The keys are the accounts' ids. */
export async function describeSuspects(
  producer: Producer,
  connection: ProjectConnection,
): Promise<Map<string, string>> {
  const accounts = [...(await producer.recall<KnownAccount>({ prefix: ACCOUNTS })).values()];
  return new Map(
    accounts
      .filter((account) => isDeclaredBot(connection, account) === undefined && answersTooQuickly(account))
      .map((account) => [
        account.ref.id,
        `${account.login ?? account.ref.id} answered ${quickAnswers(account)} of ${plural(account.answers.length, "change")} within a minute, so it counts as a bot. Add it to the connection's people if it is a person, and otherwise to its bots.`,
      ]),
  );
}

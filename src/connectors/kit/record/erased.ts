import { LOG_KEYS } from "../../../protocol/checkpoint.js";
import type { Batch } from "../../common/batch.js";
import { contentAddress } from "../../common/emitted-state.js";
import { wholeSeconds } from "../../common/payload.js";
import type { ProjectReport, VendorAccount } from "../report.js";
import type { ProjectConnection } from "../settings.js";
import { itemKey, titleOf } from "./items.js";
import { accountKey, accountsIn, descriptionIds, metKey, personRef } from "./people.js";

// A poll that reads the past again sends some facts under new ids, which no tombstone stops. This file keeps what has
// been erased out of such reports.

function keysOfDescriptions(
  connection: ProjectConnection,
  { project }: ProjectReport,
  account: VendorAccount,
): string[] {
  return descriptionIds(connection, project, account).map((id) => LOG_KEYS.erased + id);
}

function keysOfTitle({ name }: ProjectConnection, { about, item }: ProjectReport): string[] {
  if (!about || !item) return [];
  return [LOG_KEYS.erased + contentAddress(name, titleOf(about.ref, item), wholeSeconds(item.updatedAt))];
}

export function tombstoneKeys(connection: ProjectConnection, report: ProjectReport): string[] {
  const ofPeople = accountsIn(report).flatMap((account) => keysOfDescriptions(connection, report, account));
  return [...ofPeople, ...keysOfTitle(connection, report)];
}

/** Whether the report's item was erased, and has not changed at the source since. */
export function isAboutErasedItem(batch: Batch, connection: ProjectConnection, report: ProjectReport): boolean {
  if (!report.about || batch.get(itemKey(report.about.ref))) return false;
  return keysOfTitle(connection, report).some((key) => batch.get(key));
}

/** An erasure deletes a person's account and leaves the note that we met them. Without one, a tombstone tells. */
function isErased(batch: Batch, connection: ProjectConnection, report: ProjectReport, account: VendorAccount): boolean {
  const ref = personRef(connection, account);
  if (batch.get(accountKey(ref))) return false;
  if (!batch.get(metKey(ref)) && !keysOfDescriptions(connection, report, account).some((key) => batch.get(key)))
    return false;
  batch.set(metKey(ref), true);
  return true;
}

/**
 * Takes erased people out of a report. What they did stays, with no actor. What was done to them goes, since a
 * dismissal with no reviewer would dismiss everyone.
 */
export function withoutErased(batch: Batch, connection: ProjectConnection, report: ProjectReport): ProjectReport {
  const kept = (account: VendorAccount | undefined): VendorAccount | undefined =>
    account && isErased(batch, connection, report, account) ? undefined : account;
  const { item, events = [] } = report;
  return {
    ...report,
    ...(item && { item: { ...item, author: kept(item.author), assignee: kept(item.assignee) } }),
    events: events
      .filter(({ object }) => kept(object) === object)
      .map((event) => ({ ...event, actor: kept(event.actor) })),
  };
}

import { COLLEAGUE, PLAIN_BOT, repository } from "../../support/stand-ins/forge.js";

const HOUR_MS = 3_600_000;
export const BEGAN_MS = Date.parse("2026-05-25T09:00:00Z");
export const hoursIn = (hours: number) => BEGAN_MS + hours * HOUR_MS;

/** Three changes that an account answered after an hour and a colleague after six, and two issues. */
export function backfilledRepository(id: number) {
  const log = [
    { action: "comment", at: hoursIn(1), by: PLAIN_BOT },
    { action: "approve", at: hoursIn(6), by: COLLEAGUE },
    { action: "merge", at: hoursIn(7) },
  ];
  return repository(id, `acme/api${id}`, {
    changes: [1, 2, 3].map((number) => ({ number, createdAt: BEGAN_MS, log })),
    issues: [11, 12].map((number) => ({ number, createdAt: BEGAN_MS })),
  });
}

/** The last states of GitLab's two issues, about which the release's checkpoints and its log disagree. */
export const LEAKED = { number: 11, createdAt: BEGAN_MS, updatedAt: hoursIn(50), confidential: true };
export const STUCK = { number: 12, createdAt: BEGAN_MS, updatedAt: hoursIn(50), confidential: false };

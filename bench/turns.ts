import { SOFTWARE_STATES } from "../src/packs/software/review.js";
import { groupBy } from "../src/util/collections.js";
import { eventOf, HISTORY_TEAMS, type HistoryLine, readHistory } from "./history.js";

const [TURN] = SOFTWARE_STATES;

/** How long one change's turn was known to both sides, and how much of that time they agreed. */
function agreement(lines: HistoryLine[], end: number) {
  const events = lines.flatMap((line) => {
    const data = eventOf(line);
    return data ? { ...data, at: line.at, actorKey: 0 } : [];
  });
  const moves = [
    ...TURN.follow(events).map(({ event, value }) => ({ at: event.at, ours: value ?? "nobody" })),
    ...lines.filter(({ event }) => event === "attention").map(({ at, detail }) => ({ at, theirs: detail })),
  ].sort((a, b) => a.at - b.at);
  const state = { ours: "nobody", theirs: "nobody" };
  const time = { compared: 0, agreed: 0, withBoth: 0 };
  for (const [index, move] of moves.entries()) {
    Object.assign(state, move);
    const length = (moves[index + 1]?.at ?? end) - move.at;
    if (state.ours === "nobody" || state.theirs === "nobody") continue;
    // Gerrit has no turn for merging, which falls to the author there.
    const side = state.ours === "merger" ? "author" : state.ours;
    if (state.theirs === "both") time.withBoth += length;
    else {
      time.compared += length;
      if (side === state.theirs) time.agreed += length;
    }
  }
  return time;
}

/** The share of time for which the turn is the one in Gerrit's own attention set. */
export async function benchTurns() {
  console.log("\nThe turn against Gerrit's attention set, by time");
  for (const team of HISTORY_TEAMS) {
    const lines = readHistory(team);
    if (!lines) {
      console.log(`${team}: skipped, as its history is not in SENSUS_HISTORY`);
      continue;
    }
    const end = lines.at(-1)?.at ?? 0;
    const times = Array.from(groupBy(lines, ({ change }) => change).values(), (own) => agreement(own, end));
    const [compared, agreed, both] = (["compared", "agreed", "withBoth"] as const).map((key) =>
      times.reduce((sum, time) => sum + time[key], 0),
    );
    const percent = (part: number, whole: number) => `${((100 * part) / whole).toFixed(1)}%`;
    console.log(
      `${team}: ${percent(agreed, compared)} of the time that Gerrit named one side; it named both for ${percent(both, compared + both)} of all`,
    );
  }
}

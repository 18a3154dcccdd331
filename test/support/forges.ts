import { connect, started } from "./connectors.js";
import type { NewDatabase } from "./databases.js";
import { type Repository, repository } from "./stand-ins/forge.js";
import { GitHub } from "./stand-ins/github.js";
import { GitLab } from "./stand-ins/gitlab.js";
import { World } from "./world.js";

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

export const FORGES = [
  ["GitLab", GitLab, "!"],
  ["GitHub", GitHub, "#"],
] as const;
export const WAYS = ["hook", "poll"] as const;

export const nowMs = (world: World) => world.now / 1000;

/** A world, and a forge whose first repository is `acme/api`. `deliver` brings all that it has, by hook or by poll. */
export async function forge(
  Vendor: typeof GitLab | typeof GitHub,
  newDatabase: NewDatabase,
  fields: Partial<Repository> = {},
  config: object = {},
) {
  const repo = repository(42, "acme/api", fields);
  const [world, source] = await Promise.all([World.open(newDatabase()), started(new Vendor([repo]))]);
  const connection = connect(world, source, config);
  const hooks = () => [...repo.changes.flatMap((change) => source.hooks(repo, change)), ...source.runHooks(repo)];
  const deliver = (way: "hook" | "poll") => (way === "poll" ? connection.poll() : connection.hook(...hooks()));
  return { world, source, repo, hooks, deliver, ...connection };
}

export async function openSignals(world: World) {
  await world.runtime.settle("default");
  return (await world.signals()).filter(({ status }) => status === "open");
}

export async function openTitles(world: World) {
  return (await openSignals(world)).map(({ title }) => title).sort();
}

export function eventsOf(world: World, subject: string, ...types: string[]) {
  return world.items("timeline", { subject, types: types.map((type) => `software.${type}`), max_tokens: 20_000 });
}

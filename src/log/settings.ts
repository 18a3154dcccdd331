import { canonicalJson } from "../protocol/json.js";
import type { Settings } from "../protocol/settings.js";
import type { Commit } from "./commit.js";
import { schedule } from "./schedule.js";

export async function putSettings(commit: Commit, settings: Settings): Promise<void> {
  const before = commit.view.terms.settings;
  if (canonicalJson(settings) === canonicalJson(before)) return;
  commit.appendEntry("settings", settings);
  // Precedence decides whether an entity counts as deleted.
  if (canonicalJson(settings.precedence) !== canonicalJson(before.precedence)) schedule(commit, "rules:");
}

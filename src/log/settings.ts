import { canonicalJson } from "../protocol/json.js";
import type { Settings } from "../protocol/settings.js";
import type { Commit } from "./commit.js";
import { schedule } from "./schedule.js";
import { expectSource } from "./sources.js";

export async function putSettings(commit: Commit, settings: Settings): Promise<void> {
  if (canonicalJson(settings) === canonicalJson(commit.view.terms.settings)) return;
  commit.appendEntry("settings", settings);
  for (const source of settings.sources ?? []) await expectSource(commit, source);
  schedule(commit, "rules:");
}

import type { Settings } from "../measures/definitions.js";
import type { Commit } from "../store/commit.js";
import { schedule } from "../store/scheduler.js";
import { canonicalJson } from "../util/json.js";
import { expectSource } from "./sources.js";

export async function putSettings(commit: Commit, settings: Settings): Promise<void> {
  if (canonicalJson(settings) === canonicalJson(commit.view.settings)) return;
  commit.appendEntry("settings", settings);
  for (const source of settings.sources ?? []) await expectSource(commit, source);
  schedule(commit, "rules:");
}

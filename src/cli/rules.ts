import type { Plan } from "../commands/apply.js";
import type { Caller } from "../identity/caller.js";
import { withBuiltIns } from "../packs/index.js";
import { refKey } from "../protocol/refs.js";
import { type Config, DEFAULT_PATH, declaredIn, readConfig } from "../runtime/config.js";
import { readEnvironment } from "../runtime/environment.js";
import type { Runtime } from "../runtime/runtime.js";
import { distinct } from "../util/collections.js";
import { messageOf, quote } from "../util/errors.js";
import { plural } from "../util/numbers.js";
import { inert } from "../util/text.js";
import { systemClock } from "../util/time.js";
import { renderTable } from "./layout.js";
import { withRuntime } from "./local.js";
import { Progress, printJson } from "./terminal.js";

function describePlan({ rules, settings }: Plan): string[] {
  return [
    ...settings.map((key) => `change settings.${key}`),
    ...rules.map(({ action, rule_id }) => inert(`${action} rule ${rule_id}`)),
  ];
}

export async function applyConfig(file: string | undefined, { dryRun }: { dryRun?: boolean }): Promise<void> {
  // The path is always passed, which makes a missing file an error. Read as an empty config, it would delete every
  // rule.
  const path = file ?? readEnvironment(process.env).configPath ?? DEFAULT_PATH;
  const config = readConfig(path);
  if (config.isEmpty) throw new Error(`${path} is empty. To delete the rules that it had, write "rules: []" in it.`);
  const declared = await declaredIn(config, systemClock());
  const plan = await withRuntime((runtime, caller) => runtime.apply(caller, declared, { dryRun }), {
    intent: dryRun ? "read" : "create",
    settles: !dryRun,
  });
  const lines = describePlan(plan);
  const outcome = dryRun
    ? `Would make ${plural(lines.length, "change")}; nothing was stored.`
    : `Made ${plural(lines.length, "change")}.`;
  process.stdout.write(`${[...lines, lines.length > 0 ? outcome : "Nothing to change."].join("\n")}\n`);
}

/**
 * Backtests the rule with this id, from the config file or else the stored and built-in rules. With no id, it tests all
 * of the file's rules.
 */
export async function backtestRules(
  id: string | undefined,
  { file, json }: { file?: string; json?: boolean },
): Promise<void> {
  const config = readConfig(file ?? readEnvironment(process.env).configPath);
  const { settings } = await declaredIn(config, systemClock());
  const progress = new Progress();
  const results = await withRuntime(
    async (runtime, caller) => {
      const known = [...config.rules, ...withBuiltIns(await runtime.listRules(caller))];
      const rules = id === undefined ? config.rules : known.filter(({ rule_id }) => rule_id === id).slice(0, 1);
      if (rules.length === 0) {
        const problem =
          id === undefined ? "The config file has no rules, so name one" : `No rule has the id ${quote(id)}`;
        throw new Error(`${problem}. There are: ${distinct(known.map(({ rule_id }) => rule_id)).join(", ")}.`);
      }
      const all = [];
      for (const rule of rules) {
        const episodes = await runtime.backtest(caller, rule, settings, (done, total) =>
          progress.update(() => `${done} of ${plural(total, "fact")}`),
        );
        all.push({ rule_id: rule.rule_id, episodes });
      }
      return all;
    },
    { intent: "read", settles: false },
  ).finally(() => progress.clear());
  if (json) return printJson({ rules: results });
  for (const { rule_id, episodes } of results) {
    const rows = episodes.map(({ opened_at, resolved_at = "still open", subject, title }) => ({
      opened_at,
      resolved_at,
      subject: refKey(subject),
      title,
    }));
    process.stdout.write(
      `${inert(rule_id)} would have raised ${plural(episodes.length, "Signal")}.\n${rows.length > 0 ? renderTable(rows) : ""}`,
    );
  }
}

/** Returns a warning if the config file's rules or settings differ from the stored ones. */
export async function unapplied(runtime: Runtime, caller: Caller, config: Config): Promise<string | undefined> {
  if (config.rules.length === 0 && !config.settings) return undefined;
  // The stored dates stay in force without their files, so a file that is missing here must not stop a server.
  const declared = await declaredIn(config, runtime.clock()).catch(messageOf);
  if (typeof declared === "string") return `A holiday file cannot be read. ${declared}`;
  const steps = describePlan(await runtime.apply(caller, declared, { dryRun: true }));
  return steps.length > 0
    ? `The config file's rules and settings are not all in force. Run sensus apply to ${steps.join(", ")}.`
    : undefined;
}

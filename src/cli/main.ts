#!/usr/bin/env node
import { Command } from "commander";
import { messageOf } from "../protocol/errors.js";
import { VERSION } from "../runtime/version.js";
import { warn } from "./terminal.js";
import { addToolCommands } from "./tools.js";

const program = new Command("sensus")
  .description("A perception layer for AI agents: observations in, Signals and bounded answers out.")
  .version(VERSION)
  .showHelpAfterError("Add --help to see the usage.");

// Each command loads its own code, so that none waits for the libraries of another.
program
  .command("serve")
  .description("Serve the HTTP API, MCP and webhooks on one port")
  .action(async () => (await import("./serve.js")).serve());

program
  .command("mcp")
  .description("Serve MCP over standard input and output")
  .action(async () => (await import("./mcp.js")).serveMcp());

program
  .command("ingest")
  .description("Load observations into the database")
  .argument("<file>", "JSON Lines or a JSON array; - for standard input")
  .option("--json", "print the counts as JSON")
  .action(async (file: string, options: { json?: boolean }) => (await import("./ingest.js")).ingestFile(file, options));

addToolCommands(program);

program
  .command("rebuild")
  .description("Recompute every projection from the log, while reads and writes go on")
  .action(async () => (await import("./ledger.js")).rebuild());

program
  .command("verify")
  .description("Compare the projections with a replay of the log; exit with 1 if they differ")
  .action(async () => (await import("./ledger.js")).verify());

program
  .command("export")
  .description("Write the tenant's whole log as JSON Lines")
  .argument("[file]", "where to; - for standard output", "-")
  .action(async (file: string) => (await import("./ledger.js")).exportTo(file));

program
  .command("import")
  .description("Load an export into an empty tenant")
  .argument("[file]", "an export; - for standard input", "-")
  .action(async (file: string) => (await import("./ledger.js")).importFrom(file));

// As when `head` has read enough.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

await program.parseAsync().catch((error: unknown) => {
  for (const line of `sensus: ${messageOf(error)}`.split("\n")) warn(line);
  process.exitCode = 1;
});

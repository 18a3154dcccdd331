import { spawnSync } from "node:child_process";

export const CHROMIUM =
  process.env.CHROMIUM ??
  spawnSync("sh", ["-c", "command -v chromium || command -v chromium-browser"], { encoding: "utf8" }).stdout?.trim();

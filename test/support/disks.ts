import { execFile, spawnSync } from "node:child_process";
import { tmpdir } from "node:os";
import { promisify } from "node:util";
import { PROGRAM } from "./program.js";

/** The mounts are in a namespace of their own, so no other process sees them and they end with the script. */
const PRIVATELY = ["--map-root-user", "--mount"];

export const CAN_MOUNT = spawnSync("unshare", [...PRIVATELY, "mount", "-t", "tmpfs", "none", tmpdir()]).status === 0;

/**
 * Runs a shell script in `cwd`, where `disk/` is a real disk of this size that holds the database. The script has the
 * commands `sensus`, `fill` and `protect`, and must succeed.
 */
export function onSmallDisk(cwd: string, megabytes: number, script: string) {
  const preamble = `set -e; mkdir disk; mount -t tmpfs -o size=${megabytes}m none disk
    sensus() { "$NODE" "$PROGRAM" "$@"; }
    fill() { cat /dev/zero > disk/filler 2> /dev/null || true; }
    protect() { mount -o remount,bind,ro disk; }`;
  return promisify(execFile)("unshare", [...PRIVATELY, "sh", "-c", `${preamble}\n${script}`], {
    cwd,
    env: { PATH: process.env.PATH, NODE: process.execPath, PROGRAM, SENSUS_DB_PATH: "disk/sensus.db" },
  });
}

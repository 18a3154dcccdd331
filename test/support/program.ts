import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

export const PROGRAM = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

export type Variables = Record<string, string>;

export function variablesFor(database: { path: string } | { url: string }): Variables {
  return "path" in database ? { SENSUS_DB_PATH: database.path } : { SENSUS_DATABASE_URL: database.url };
}

interface Launch {
  env: Variables;
  cwd?: string;
  input?: string | Buffer;
}

/** Only the given variables reach the program, so that a developer's own settings cannot. */
export function launch(args: string[], { env, cwd, input }: Launch) {
  const child = spawn(process.execPath, args, { env: { PATH: process.env.PATH, ...env }, cwd });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  child.stdin.end(input);
  const exited = once(child, "close").then(([code]) => ({ code: code as number | null, ...output }));
  return { child, output, exited };
}

/** Runs a command of the built program to its end. */
export function sensus(args: string[], options: Launch) {
  return launch([PROGRAM, ...args], options).exited;
}

/** Starts a server on a free port, and waits until it has printed where it is. */
export async function startServer(options: Launch, args = [PROGRAM, "serve"]) {
  const { child, output, exited } = launch(args, { ...options, env: { PORT: "0", ...options.env } });
  await Promise.race([
    once(child.stdout, "data"),
    exited.then(({ stderr }) => Promise.reject(new Error(`The server did not start: ${stderr}`))),
  ]);
  return {
    url: /http:\/\/[^\s]+/.exec(output.stdout)?.[0] as string,
    pid: child.pid as number,
    output,
    stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      return exited;
    },
  };
}

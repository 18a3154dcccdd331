import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { connect, started, vouching } from "../support/connectors.js";
import { newSqlite } from "../support/databases.js";
import { RECORDED_PAYLOADS } from "../support/gitlab.js";
import { serve } from "../support/http.js";
import { Backstage } from "../support/stand-ins/backstage.js";
import { repository } from "../support/stand-ins/forge.js";
import { GitHub } from "../support/stand-ins/github.js";
import { GitLab } from "../support/stand-ins/gitlab.js";
import { Jira } from "../support/stand-ins/jira.js";
import { World } from "../support/world.js";

const bytesOf = (file: string) => readFileSync(join(RECORDED_PAYLOADS, file));
const jsonOf = (file: string) => JSON.parse(bytesOf(file).toString());
const manifest: any[] = existsSync(RECORDED_PAYLOADS) ? jsonOf("manifest.json") : [];

const IGNORED: [RegExp, string][] = [
  [/note\.issue|jira\/webhook\/comment_|issue_comment\.created/, "a comment on an issue"],
  [/job\.|check_suite/, "a part of a pipeline"],
  [/workflow_run\.requested|webhook\/deployment\.created|deployment_status\.created\.gh-pages/, "it has no result yet"],
  [/pull_request_review_comment/, "its review has a hook of its own"],
  [/group_rename/, "the projects' next hooks bring their new paths"],
  [/ping/, "it says nothing"],
  [/entities_fields|search_jql\.last-page/, "fields that Sensus asks for are left out"],
  [/entity\.location/, "a pointer to other descriptors"],
  [/page1\.http/, "headers of an endpoint that Sensus does not call"],
];
const isIgnored = (file: string) => IGNORED.some(([pattern]) => pattern.test(file));

const asEvent = (event: string) => (rows: any[]) => rows.map((row) => ({ ...row, event }));
const search = (body: any) => ({ issues: body.issues ?? body, isLast: true });

/** For each recorded reply: the path at which a stand-in gives it, how, and what must then be in the log. */
const REPLIES: [file: RegExp, path: RegExp, shape: (body: any) => unknown, expected: string][] = [
  [/deployments\.list/, /deployments$/, (body) => body, "software.deployment_finished"],
  [/gitlab.*issues?\./, /issues$/, (body) => [body].flat(), "software.work_item"],
  [/merge_request_notes/, /notes$/, (body) => body, "software.review_completed"],
  [/merge_requests?\./, /merge_requests$/, (body) => [body].flat(), "gitlab.merge_request.read"],
  [
    /pipelines?\./,
    /pipelines$/,
    (rows) => rows.map((row: any) => ({ ...row, ref: "main", source: "push" })),
    "software.pipeline_finished",
  ],
  [/project\.get/, /v4\/projects$/, (body) => [{ ...body, id: 1 }], "lkysow/atlantis-example"],
  [
    /deployment_statuses/,
    /statuses$/,
    (rows) => [...rows, { ...rows[0], state: "success" }],
    "software.deployment_finished",
  ],
  [/issue_events/, /timeline$/, (body) => body, "software.review_requested"],
  [/pull_reviews\.list\.pending/, /timeline$/, asEvent("reviewed"), "software.review_requested"],
  [/pull_reviews/, /timeline$/, asEvent("reviewed"), "software.review_completed"],
  [/pulls\.list/, /pulls$/, (body) => body, "github.pull_request.read"],
  [
    /workflow_runs/,
    /runs$/,
    (body) => ({
      workflow_runs: body.workflow_runs.map((run: any) => ({ ...run, event: "push", conclusion: "success" })),
    }),
    "software.pipeline_finished",
  ],
  [/jira.*(with-changelog|offset-envelope)/, /search\/jql$/, search, "software.lifecycle_stage"],
  [/issue_changelog/, /changelog$/, (values) => ({ values, isLast: true }), "/status"],
  [/projects\.cloud/, /project\/search$/, (values) => ({ values, isLast: true }), "Customer Center"],
  [/statuses\.cloud/, /\/status$/, (body) => body, "software.lifecycle_stage"],
  [/backstage\/api/, /by-query$/, (body) => ({ items: [body].flat() }), "backstage.entity.read"],
];

function standInFor(file: string) {
  const createdAt = Date.parse("2019-01-01T00:00:00Z");
  const changes = /notes|events|reviews/.test(file) ? [{ number: 1, createdAt, log: [] }] : [];
  const repositories = [
    repository(1, "acme/api", {
      changes,
      deployments: /statuses/.test(file) ? [{ id: 1, at: createdAt, ok: true }] : [],
    }),
  ];
  const log = [1, 2, 3, 4].map((n) => ({ at: createdAt + n }));
  if (file.startsWith("jira")) return new Jira(["ENG"], [{ id: 1, key: "ENG-1", createdAt, log }]);
  return file.startsWith("gitlab")
    ? new GitLab(repositories)
    : file.startsWith("github")
      ? new GitHub(repositories)
      : new Backstage([]);
}

const PRIVATE_FIELD = /^(description|body|note|email|emailAddress|runners_token|value)$/;

function fieldsIn(value: any, key = ""): [string, string][] {
  return typeof value === "string"
    ? [[key, value]]
    : Object.entries(value ?? {}).flatMap(([name, inner]) => fieldsIn(inner, name));
}

/** People's prose and secrets, unless the payload has the same words as a title or a name. */
async function expectNothingPrivate(world: World, payload: unknown) {
  const [log, fields] = [await world.exported(), fieldsIn(payload)];
  const allowed = new Set(["success", ...fields.flatMap(([key, text]) => (PRIVATE_FIELD.test(key) ? [] : text))]);
  expect(fields.filter(([, text]) => text && !allowed.has(text) && log.includes(JSON.stringify(text)))).toEqual([]);
}

describe.skipIf(manifest.length === 0)("recorded payloads", () => {
  const filesIn = (folder: string) => manifest.filter(({ file }) => file.includes(`/${folder}/`));

  test.for(filesIn("webhook"))("$file", async ({ file, headers }) => {
    const world = await World.open(newSqlite());
    const { request } = await serve(world, { type: file.split("/")[0] });
    const post = async () =>
      (await request("POST", "/hooks/acme", bytesOf(file), { ...headers, ...vouching(bytesOf(file)) })).body;
    if (isIgnored(file)) return expect(await post()).toEqual({ status: "ignored" });
    expect((await post()).accepted).toBeGreaterThan(0);
    world.wait(60);
    expect((await post()).accepted).toBe(0);
    await expectNothingPrivate(world, jsonOf(file));
  });

  test.for(filesIn("api").filter(({ file }) => !isIgnored(file)))("$file", async ({ file }) => {
    const [world, source] = await Promise.all([World.open(newSqlite()), started(standInFor(file))]);
    const { poll, pauses } = connect(world, source, file.startsWith("backstage") ? {} : { backfill: "3650d" });
    const recorded = jsonOf(file);
    if (file.includes("rate_limit")) {
      const { status, headers } = recorded.response;
      const limits = Object.entries<string>(headers).filter(([name]) => /limit/i.test(name));
      source.fault = () =>
        pauses.length === 0
          ? {
              status,
              headers: Object.fromEntries(limits.map(([name, value]) => [name, value.replace(/^\{\{.*/, "0")])),
            }
          : undefined;
      await poll();
      return expect(pauses).toHaveLength(1);
    }
    const [, path, shape, expected] = REPLIES.find(([pattern]) => pattern.test(file)) as (typeof REPLIES)[number];
    let served = 0;
    source.fault = ({ url }) => {
      if (path.test(url.pathname) && ++served) return { body: shape(recorded) };
      if (/notes$|timeline$|state_events$/.test(url.pathname)) return { body: [] };
      return url.pathname.endsWith("statuses")
        ? { body: [{ state: "success", created_at: "2021-01-23T05:30:54Z" }] }
        : undefined;
    };
    await poll();
    expect([served > 0, await world.exported()]).toEqual([true, expect.stringContaining(expected)]);
    await expectNothingPrivate(world, recorded);
  });

  test.for(filesIn("descriptor"))("$file", async ({ file }) => {
    const world = await World.open(newSqlite());
    await connect(world, new Backstage([]), {
      url: undefined,
      token_env: undefined,
      files: [join(RECORDED_PAYLOADS, file)],
    }).poll();
    expect(await world.ids({ scope: "roadie" })).toHaveLength(7);
    expect(await world.exported()).not.toContain("qwerty");
  });
});

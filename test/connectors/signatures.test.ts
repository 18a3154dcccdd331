import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { signedIn } from "../../src/connectors/common/signatures.js";
import { on, vouching } from "../support/connectors.js";
import { newSqlite } from "../support/databases.js";
import { serve } from "../support/http.js";
import { repository } from "../support/stand-ins/forge.js";
import { GitHub } from "../support/stand-ins/github.js";
import { GitLab } from "../support/stand-ins/gitlab.js";
import { Jira } from "../support/stand-ins/jira.js";
import { World } from "../support/world.js";

const createdAt = on("mon 09:00");
const change = { number: 1, createdAt, log: [] };
const DELIVERIES: any = {
  gitlab: new GitLab([]).hooks(repository(1, "acme/api"), change)[0],
  github: new GitHub([]).hooks(repository(1, "acme/api"), change)[0],
  jira: new Jira([], []).hooks({ id: 1, key: "ENG-1", createdAt, log: [] })[0],
};

async function door(type: string, settings: object = {}) {
  const world = await World.open(newSqlite());
  const { request } = await serve(world, { type, ...settings });
  const post = async (body: string, headers: object, name = "acme") =>
    (await request("POST", `/hooks/${name}`, body, { ...DELIVERIES[type].headers, ...headers })).status;
  return { world, post, body: JSON.stringify(DELIVERIES[type].body, null, 1) };
}

test.for(["github", "jira"])("%s's signature covers the bytes as sent, up to 25 MB", async (type) => {
  const { world, post, body } = await door(type);
  const refused = [
    post(body, {}),
    post(body, vouching(body, "wrong")),
    post(`${body} `, vouching(body)),
    post(body, vouching(body, ""), "unset"),
  ];
  expect([await Promise.all(refused), await world.ids()]).toEqual([[401, 401, 401, 401], []]);
  const large = body.padEnd(25 * 1024 * 1024);
  expect([
    await post(large, vouching(large)),
    await post("", { ...vouching(""), "content-length": large.length + 1 }),
    await post("{", vouching("{")),
  ]).toEqual([200, 413, 400]);
  expect(await world.ids()).not.toEqual([]);
});

test("GitHub's published vector holds, and its form encoding is read", async () => {
  const headers = { signature: "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17" };
  const faultIn = (body: string) => signedIn("Signature")(headers, "It's a Secret to Everybody", Buffer.from(body));
  expect([faultIn("Hello, World!"), faultIn("Hello, World?")]).toEqual([undefined, expect.any(String)]);
  const { world, post, body } = await door("github");
  const form = new URLSearchParams({ payload: body }).toString();
  expect(await post(form, { ...vouching(form), "content-type": "application/x-www-form-urlencoded" })).toBe(200);
  expect(await world.ids({ type: "software.change" })).toEqual(["acme/1#1"]);
});

test("with a GitLab signing token, only a fresh signature will do", async () => {
  const secret = `whsec_${Buffer.alloc(32, 7).toString("base64")}`;
  const { post, body } = await door("gitlab", { webhook_secret: secret });
  const signed = (secondsAgo: number) => {
    const seconds = Math.floor(Date.now() / 1000) - secondsAgo;
    return {
      "webhook-id": "1",
      "webhook-timestamp": String(seconds),
      "webhook-signature": `v1,b2xk ${new Webhook(secret).sign("1", new Date(seconds * 1000), body)}`,
    };
  };
  const statuses = [
    post(body, signed(0)),
    post(`${body} `, signed(0)),
    post(body, signed(600)),
    post(body, { "x-gitlab-token": secret }),
  ];
  expect(await Promise.all(statuses)).toEqual([200, 401, 401, 401]);
});

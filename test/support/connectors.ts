import { createHmac } from "node:crypto";
import { expect, onTestFinished } from "vitest";
import { connectionSchema, producerFor } from "../../src/connectors/connection.js";
import { pollOnce } from "../../src/connectors/poll.js";
import { HOOK_SECRET, serve } from "./http.js";
import type { Delivery } from "./stand-ins/forge.js";
import { EMAIL, Jira } from "./stand-ins/jira.js";
import { type StandIn, TOKEN } from "./stand-ins/server.js";
import { AGENT, type World } from "./world.js";

/** A time in the week before the fake clock's: "mon 09:00". */
export function on(moment: string) {
  const [day = "", clock = ""] = moment.split(" ");
  return (
    Date.parse(`2026-05-25T${clock.padEnd(8, ":00")}.250Z`) +
    ["mon", "tue", "wed", "thu", "fri"].indexOf(day) * 86_400_000
  );
}

export async function started<Source extends StandIn>(standIn: Source) {
  onTestFinished(() => standIn.stop());
  return standIn.start();
}

/** The headers with which any of the vendors would vouch for a body. */
export function vouching(body: string | Buffer, secret = HOOK_SECRET) {
  const signature = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
  return { "x-gitlab-token": secret, "x-hub-signature-256": signature, "x-hub-signature": signature };
}

/** Ties a stand-in to a world as the connection `acme`, unless `config` names another. Waits are noted and not waited. */
export function connect(world: World, source: StandIn, { name = "acme", ...config }: any = {}) {
  const type = source.constructor.name.toLowerCase();
  const email = source instanceof Jira && source.isCloud ? { email: EMAIL } : {};
  const settings = { type, url: source.url, token_env: "TOKEN", ...email, ...config };
  const pauses: number[] = [];
  let server: ReturnType<typeof serve> | undefined;

  /** Five minutes after whatever came before. */
  async function tryPoll(options: object = {}) {
    world.wait(300);
    const connection = { name, ...connectionSchema.parse(settings) };
    const producer = producerFor(connection, world.runtime.sinkFor(AGENT), () => world.now);
    const patience = { pause: async (ms: number) => pauses.push(ms) };
    return pollOnce(connection, {
      producer,
      token: TOKEN,
      configDirectory: ".",
      connections: [connection],
      patience,
      ...options,
    });
  }

  return {
    settings,
    pauses,
    tryPoll,
    async poll(options?: object) {
      const run = await tryPoll(options);
      expect(run.failures).toEqual([]);
      return run;
    },
    async hook(...deliveries: Delivery[]) {
      server ??= serve(world, settings, {}, name);
      const replies = [];
      for (const { headers, body } of deliveries) {
        world.wait(1);
        const text = JSON.stringify(body);
        const reply = await (await server).request("POST", `/hooks/${name}`, text, { ...headers, ...vouching(text) });
        expect(reply).toMatchObject({ status: 200 });
        replies.push(reply.body);
      }
      return replies;
    },
  };
}

export async function staleCauses(world: World, caller = AGENT) {
  const { stale_sources = [], quiet } = await world.call("observe", {}, caller);
  if (stale_sources.length > 0) expect(quiet).toBe(false);
  return stale_sources.map(({ title }: any) => title).join("\n");
}

/** Each edge of an entity, as "relation id" with an arrow. */
export async function edgesOf(world: World, entity: unknown, caller = AGENT) {
  const { relations = [] } = await world.call("inspect", { entity, max_tokens: 20_000 }, caller);
  return relations
    .map(({ direction, relation, subject, target }: any) =>
      direction === "outgoing" ? `${relation} > ${target.id}` : `${relation} < ${subject.id}`,
    )
    .sort();
}

/** May's review waits in hours: the shortest and, if there are several, the longest. */
export async function waitsIn(world: World, scope: string, caller = AGENT) {
  const [current, baseline] = ["05", "04"].map((month) => ({
    from: `2026-${month}-01T00:00:00Z`,
    to: `2026-${month}-30T23:59:59Z`,
  }));
  const rowOf = async (aggregation: string) =>
    (
      await world.call(
        "compare",
        { metric: "software.review_wait_time", scope, current, baseline, aggregation },
        caller,
      )
    ).results?.[0];
  const [least, most] = [await rowOf("min"), await rowOf("max")];
  return least ? [least.current, most.current].slice(0, least.current_sample_count) : [];
}

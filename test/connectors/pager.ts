import { z } from "zod";
import type { Draft } from "../../src/client/producer.js";
import { Api, type SourceContext } from "../../src/connectors/common/api.js";
import { deliver } from "../../src/connectors/common/batch.js";
import { read, text } from "../../src/connectors/common/payload.js";
import { describeFound } from "../../src/connectors/common/poll-run.js";
import { hookSettings, pollSettings, yamlString } from "../../src/connectors/common/settings.js";
import { signedIn } from "../../src/connectors/common/signatures.js";
import type { ConnectionFrom, Connector } from "../../src/connectors/connector.js";

// A whole connector for an invented paging service. It has no projects, and so uses nothing from the kit.

const schema = z.strictObject({ type: z.literal("pager"), ...pollSettings, ...hookSettings });
type PagerConnection = ConnectionFrom<typeof schema>;

const incident = z.object({ id: z.int(), title: text, at: z.string() });

function toDraft(payload: unknown, { name }: PagerConnection): Draft {
  const { id, title, at } = read(incident, payload);
  const subject = { type: "operations.incident", id: `${name}/${id}` };
  return { kind: "entity.observed", subject, occurred_at: at, data: { name: title } };
}

function incidents(context: SourceContext, { url = "" }: PagerConnection): Promise<unknown[]> {
  const headers = { authorization: `Bearer ${context.token}` };
  return new Api({ base: url, headers, inFlight: 1 }, context).all("/incidents");
}

export const pager: Connector<PagerConnection> = {
  type: "pager",
  schema,
  init: {
    flags: { "--pager <url>": "with a connection to this pager" },
    templates: ({ pager: url }) => [
      {
        isChosen: Boolean(url),
        lines: [
          "pager:",
          "  type: pager",
          `  url: ${yamlString(url ?? "https://pager.example.com")}`,
          "  token_env: PAGER_TOKEN",
        ],
      },
    ],
  },
  hook: {
    faultIn: signedIn("X-Hub-Signature"),
    receive: ({ payload }, connection, producer) => deliver(producer, [toDraft(payload, connection)]),
  },
  poll: {
    needsToken: true,
    async read(run, connection) {
      const drafts = (await incidents(run.context, connection)).map((row) => toDraft(row, connection));
      run.count(await deliver(run.options.producer, drafts));
    },
    check: async (context, connection) => describeFound("incidents", (await incidents(context, connection)).length),
  },
};

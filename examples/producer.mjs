// Sends services and their error rates. Run it with SENSUS_API_KEY set, and SENSUS_URL unless the server is local.
import { Producer } from "sensus";

const producer = new Producer({
  url: process.env.SENSUS_URL ?? "http://127.0.0.1:8787",
  key: process.env.SENSUS_API_KEY,
  source: { system: "monitor", instance: "production" },
});

// Put your own system's listing here.
const services = [{ name: "checkout", team: "payments", errorRate: 0.4, measuredAt: "2026-05-04T09:00:00Z" }];

function* factsAbout({ name, team, errorRate, measuredAt }) {
  const about = {
    subject: { type: "software.component", id: name },
    // The source's own time: the same fact then gets the same id, however often it is sent.
    occurred_at: measuredAt,
    evidence: [{ type: "source_record", ref: `https://monitor.example.com/${name}` }],
  };
  const owner = { type: "organization.team", id: team };
  yield { ...about, kind: "entity.observed", data: { name } };
  yield {
    ...about,
    kind: "relation.observed",
    data: { relation: "organization.owned_by", target: owner, status: "active" },
  };
  yield {
    ...about,
    kind: "metric.observed",
    data: { metric: "service.error_rate", value: errorRate, unit: "percent" },
  };
}

const { accepted, duplicates, rejected } = await producer.send(services.flatMap((one) => [...factsAbout(one)]));
await producer.heartbeat("1h", rejected[0]?.error.message);
console.log(`${accepted} accepted, ${duplicates} duplicates, ${rejected.length} rejected`);

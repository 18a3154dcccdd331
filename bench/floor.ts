// The floor: the least that a durable ingest server can do, on the same drivers and settings as Sensus.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import pg from "pg";
import { loadSqlite, WRITER_PRAGMAS } from "../src/db/sqlite-binding.js";

type Commit = (facts: { observation_id: string }[]) => unknown;

const TABLE = "CREATE TABLE facts (id text NOT NULL UNIQUE, body text NOT NULL)";

function sqlite(path: string): Commit {
  const database = new (loadSqlite())(path);
  for (const pragma of WRITER_PRAGMAS) database.pragma(pragma);
  database.exec(TABLE);
  const insert = database.prepare("INSERT INTO facts VALUES (?, ?)");
  return database.transaction((facts: { observation_id: string }[]) => {
    for (const fact of facts) insert.run(fact.observation_id, JSON.stringify(fact));
  });
}

async function postgres(connectionString: string): Promise<Commit> {
  const pool = new pg.Pool({ connectionString });
  await pool.query(TABLE);
  return (facts) =>
    pool.query({
      name: "insert",
      text: "INSERT INTO facts SELECT * FROM unnest($1::text[], $2::text[])",
      values: [facts.map((fact) => fact.observation_id), facts.map((fact) => JSON.stringify(fact))],
    });
}

const { SENSUS_DATABASE_URL: url, SENSUS_DB_PATH: path } = process.env;
const commit = url ? await postgres(url) : sqlite(path as string);
const server = createServer(async (request, response) => {
  const body: any = await json(request);
  await commit(body.observations ?? [body]);
  response.end('{"rejected":0}');
}).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${(server.address() as { port: number }).port}`));

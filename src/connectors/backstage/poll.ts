import type { Access, EntityRef, EvidenceRef } from "../../protocol/observation.js";
import { refKey } from "../../protocol/refs.js";
import { messageOf } from "../../util/errors.js";
import type { CatalogConnection } from "../connection.js";
import { read } from "../kit/payload.js";
import { Api, type Reach, SourceError } from "../kit/poll/api.js";
import type { PollRun } from "../kit/poll/run.js";
import { Batch } from "../kit/record/batch.js";
import { diffToFacts, type EmittedState } from "../kit/record/standing.js";
import { type Descriptor, readDescriptors } from "./files.js";
import { isKept, type Statement, statementsOf } from "./mapping.js";
import { type Entity, entity, entityPage, kindOnly } from "./payload.js";

const SUBJECTS = "subject/";
const READERS = "readers";
const PAGE_SIZE = 500;
/** Leaves out API definitions, which may be megabytes each. */
const FIELDS = [
  "kind",
  "relations",
  ...["name", "namespace", "title", "annotations"].map((field) => `metadata.${field}`),
  ...Object.keys(entity.shape.spec.unwrap().unwrap().shape).map((field) => `spec.${field}`),
];

interface KnownSubject {
  ref: EntityRef;
  evidence: EvidenceRef;
  isListed: boolean;
  told: EmittedState;
}

async function fetchDescriptors(reach: Reach, url: string): Promise<Descriptor[]> {
  const { token } = reach;
  const api = new Api(
    {
      base: `${url.replace(/\/api\/catalog$/, "")}/api/catalog`,
      headers: token ? { authorization: `Bearer ${token}` } : {},
      inFlight: 1,
    },
    reach,
  );
  const descriptors: Descriptor[] = [];
  const seen = new Set<string | undefined>();
  // A cursor carries neither the limit nor the fields.
  for (let cursor: string | undefined; !seen.has(cursor); ) {
    seen.add(cursor);
    const page = read(
      entityPage,
      await api.get("/entities/by-query", { limit: PAGE_SIZE, fields: FIELDS.join(","), cursor }),
    );
    for (const body of page.items) descriptors.push({ origin: `Entity ${descriptors.length + 1}`, body });
    if (!page.pageInfo?.nextCursor) return descriptors;
    cursor = page.pageInfo.nextCursor;
  }
  throw new SourceError("Its pages lead in a circle");
}

/** A descriptor that cannot be read is told to `onFault`, and costs no other. */
export async function readCatalog(
  reach: Reach,
  { url, files = [] }: CatalogConnection,
  onFault: (cause: string) => void,
): Promise<Entity[]> {
  const descriptors = url ? await fetchDescriptors(reach, url) : await readDescriptors(files, reach.directory, onFault);
  return descriptors.flatMap(({ origin, body }): Entity[] => {
    try {
      return isKept(read(kindOnly, body).kind) ? [read(entity, body)] : [];
    } catch (error) {
      onFault(`${origin}: ${messageOf(error).replace(/\.$/, "")}`);
      return [];
    }
  });
}

/** A catalog keeps no times and no history, so each poll reads all of it and says what differs from the last. */
export async function pollCatalog(round: PollRun, connection: CatalogConnection): Promise<void> {
  const { name, url, readers } = connection;
  const { producer, connections, allowDeletions } = round.options;
  const at = producer.clock();
  const entities = await readCatalog(round.reach, connection, (cause) => round.failures.push({ cause }));
  round.counts.items = entities.length;
  // That is also how Backstage refuses a token.
  if (entities.length === 0 && round.failures.length === 0 && !allowDeletions)
    throw new SourceError("It lists no entities, so nothing was deleted. Check that the token may read the catalog");

  const known = await producer.recall<KnownSubject>({ prefix: SUBJECTS });
  const stated = new Map(
    statementsOf(entities, url, connections).map((statement) => [SUBJECTS + refKey(statement.ref), statement]),
  );
  const gone = [...known].filter(([key, { isListed }]) => isListed && !stated.get(key)?.entity);
  const isWhole =
    round.failures.length === 0 &&
    (await round.attempt(undefined, async () => round.guardDeletions("entities", gone.length, entities.length)));

  const access: Access = { classification: "internal", allow: readers };
  const batch = new Batch(producer, new Map<string, unknown>([...known, ...(await producer.recall([READERS]))]));
  const catalog = { type: "software.catalog", id: `${name}/catalog` };
  const envelope = { prefix: name, access, container: catalog.id };
  if (readers || batch.get(READERS)) {
    const evidence = { type: "source_record", ref: url ?? `backstage://${name}` } as const;
    const { drafts, told } = diffToFacts(
      { ...envelope, evidence },
      catalog,
      batch.get(READERS),
      { links: [], gate: access },
      at,
    );
    batch.add(drafts);
    batch.set(READERS, told);
  }
  for (const key of new Set([...stated.keys(), ...known.keys()])) {
    const before = known.get(key);
    // A part of the catalog may lack either end of an edge, so only what is new is taken from it.
    if (before && !isWhole) continue;
    const {
      ref,
      evidence,
      entity: listed,
      links,
    }: Statement = stated.get(key) ?? { ...(before as KnownSubject), links: [] };
    const standing = { entity: listed ?? (before?.isListed ? ({ lifecycle: "deleted" } as const) : undefined), links };
    const { drafts, told } = diffToFacts({ ...envelope, evidence }, ref, before?.told, standing, at);
    batch.add(drafts);
    batch.set(key, { ref, evidence, told, isListed: Boolean(listed) } satisfies KnownSubject);
  }
  round.count(await batch.send());
}

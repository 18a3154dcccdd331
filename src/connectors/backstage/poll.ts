import type { Access, EntityRef, EvidenceRef } from "../../protocol/observation.js";
import { refKey } from "../../protocol/refs.js";
import { messageOf } from "../../util/errors.js";
import { canonicalJson } from "../../util/json.js";
import { Api, followPages, type SourceContext, SourceError } from "../common/api.js";
import { commitEach } from "../common/commit-each.js";
import type { FactEnvelope } from "../common/emitted-state.js";
import { diffToFacts, type EmittedState } from "../common/emitted-state.js";
import { read } from "../common/payload.js";
import type { PollRun } from "../common/poll-run.js";
import { describeFound } from "../common/poll-run.js";
import { accessKey, restateAccess } from "../common/stated-access.js";
import { type BackstageDescriptor, readDescriptors } from "./files.js";
import { findChangedKinds, refuseMistypedKind, type SkippedDescriptor } from "./kinds.js";
import { type CatalogSubject, isKept, subjectsOf } from "./mapping.js";
import { type BackstageEntity, entity, entityPage, kindOnly } from "./payload.js";
import type { BackstageConnection } from "./settings.js";

const SUBJECTS = "subject/";
const PAGE_SIZE = 500;
/** We ask only for these fields, which leaves out API definitions of up to megabytes each. */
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

async function fetchDescriptors(context: SourceContext, url: string): Promise<BackstageDescriptor[]> {
  const { token } = context;
  const api = new Api(
    {
      base: `${url.replace(/\/api\/catalog$/, "")}/api/catalog`,
      headers: token ? { authorization: `Bearer ${token}` } : {},
      inFlight: 1,
    },
    context,
  );
  // Backstage's cursor does not remember the limit or the fields, so every request repeats them.
  const pages = followPages(
    async (cursor) =>
      read(entityPage, await api.get("/entities/by-query", { limit: PAGE_SIZE, fields: FIELDS.join(","), cursor })),
    ({ pageInfo }) => pageInfo?.nextCursor,
  );
  const descriptors: BackstageDescriptor[] = [];
  for await (const { items } of pages)
    for (const body of items) descriptors.push({ origin: `Entity ${descriptors.length + 1}`, body });
  return descriptors;
}

/** A descriptor that cannot be read is reported to `onFault`, and one of another kind is added to `skipped`. */
async function readCatalog(
  context: SourceContext,
  { url, files = [] }: BackstageConnection,
  onFault: (cause: string) => void,
  skipped: SkippedDescriptor[] = [],
): Promise<BackstageEntity[]> {
  const descriptors = url
    ? await fetchDescriptors(context, url)
    : await readDescriptors(files, context.configDirectory, onFault);
  return descriptors.flatMap(({ origin, body }): BackstageEntity[] => {
    try {
      const { kind } = read(kindOnly, body);
      if (isKept(kind)) return [read(entity, body)];
      // A Backstage server has already refused the kinds that it does not know.
      if (!url) refuseMistypedKind(kind);
      skipped.push({ origin, kind, body });
      return [];
    } catch (error) {
      onFault(`${origin}: ${messageOf(error).replace(/\.$/, "")}`);
      return [];
    }
  });
}

/**
 * Applies `readers` to all that the catalog has said, also when it cannot be read now. It gives the fields that the
 * catalog's facts share.
 */
async function restateReaders(run: PollRun, { name, url, readers }: BackstageConnection): Promise<FactEnvelope> {
  const access: Access = { classification: "internal", allow: readers };
  const catalog = { type: "software.catalog", id: `${name}/catalog` };
  const evidence = { type: "source_record", ref: url ?? `backstage://${name}` } as const;
  const envelope = { prefix: name, access, container: catalog.id, evidence };
  const restated = await commitEach(run.options.producer, [catalog], {
    keysOf: () => [accessKey(catalog)],
    add(batch) {
      if (readers || batch.get(accessKey(catalog)))
        restateAccess(batch, envelope, catalog, { access, readers: readers ?? "all" });
    },
  });
  run.count(restated);
  return envelope;
}

/** A catalog keeps no times and no history, so each poll reads all of it and sends what differs from the last poll. */
export async function pollCatalog(run: PollRun, connection: BackstageConnection): Promise<void> {
  const { url } = connection;
  const { producer, connections, allowDeletions } = run.options;
  const at = producer.clock();
  const envelope = await restateReaders(run, connection);
  const skipped: SkippedDescriptor[] = [];
  const entities = await readCatalog(run.context, connection, (cause) => run.failures.push({ cause }), skipped);
  run.counts.items = entities.length;
  // Backstage also answers with an empty list when the token may not read the catalog.
  if (entities.length === 0 && run.failures.length === 0 && !allowDeletions)
    throw new SourceError("It lists no entities, so nothing was deleted. Check that the token may read the catalog");

  const known = await producer.recall<KnownSubject>({ prefix: SUBJECTS });
  const current = new Map(
    subjectsOf(entities, url, connections).map((subject) => [SUBJECTS + refKey(subject.ref), subject]),
  );
  const gone = [...known].filter(([key, { isListed }]) => isListed && !current.get(key)?.entity);
  const changedKinds = await findChangedKinds(producer, skipped, {
    listed: [...current.values()].filter((subject) => subject.entity).map(({ ref }) => ref),
    gone: gone.map(([, { ref }]) => ref),
  });
  if (!allowDeletions) run.failures.push(...changedKinds.map((cause) => ({ cause })));
  const isWhole =
    run.failures.length === 0 &&
    (await run.attempt(undefined, async () => run.guardDeletions("entities", gone.length, entities.length)));

  const described = await commitEach(producer, new Set([...current.keys(), ...known.keys()]), {
    keysOf: (key) => [key],
    add(batch, key) {
      const before = batch.get<KnownSubject>(key);
      const told = batch.inPresent(before?.told);
      const subject: CatalogSubject | undefined = current.get(key) ?? (before && { ...before, links: [] });
      // Another poll has changed the subject since we read the catalog, and it may have read a later one.
      const isOvertaken = canonicalJson(before) !== canonicalJson(known.get(key));
      // If we read only part of the catalog, a relation may be missing just because its other end was not read. We then
      // add new subjects and leave known ones as they are.
      if (!subject || isOvertaken || (before && !isWhole)) return;
      const { ref, evidence, entity: listed, links } = subject;
      const desired = { entity: listed ?? (before?.isListed ? ({ lifecycle: "deleted" } as const) : undefined), links };
      const { drafts, emitted } = diffToFacts({ ...envelope, evidence }, ref, told, desired, at);
      batch.add(drafts);
      batch.set(key, { ref, evidence, told: emitted, isListed: Boolean(listed) } satisfies KnownSubject);
    },
  });
  run.count(described);
}

export async function checkCatalog(context: SourceContext, connection: BackstageConnection): Promise<string> {
  const faults: string[] = [];
  const entities = await readCatalog(context, connection, (cause) => faults.push(cause));
  if (faults.length > 0) throw new Error(faults[0]);
  return describeFound("entities", entities.length);
}

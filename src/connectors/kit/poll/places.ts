import pLimit from "p-limit";
import { follows, groupsOf, type WorkConnection } from "../../connection.js";
import { type KnownPlace, learn, namesOf, PLACES, placeKey } from "../record/places.js";
import type { Recorder } from "../record/recorder.js";
import { hasStatus, SourceError } from "./api.js";
import type { Site, VendorClient } from "./feed.js";
import type { Part, PollRun } from "./run.js";

const LOOK_UPS_AT_ONCE = 4;

/** Finds the places that a connection follows. */
export class Survey {
  readonly sites = new Map<string, Site>();
  /** Those that the source no longer shows, and that were not asked for by name. */
  private readonly gone: KnownPlace[] = [];
  /** Those that it refuses or no longer shows. */
  private readonly shut = new Set<string>();

  private constructor(
    private readonly round: PollRun,
    private readonly connection: WorkConnection,
    private readonly directory: VendorClient,
    private readonly known: ReadonlyMap<string, KnownPlace>,
    readonly at: number,
  ) {}

  static async take(
    round: PollRun,
    connection: WorkConnection,
    directory: VendorClient,
    recorder: Recorder,
  ): Promise<Survey> {
    const { producer } = round.options;
    const survey = new Survey(
      round,
      connection,
      directory,
      await producer.recall({ prefix: PLACES }),
      producer.clock(),
    );
    await survey.list();
    await survey.record(recorder);
    return survey;
  }

  /** A private place is not named to everyone who hears of a stale source. */
  partOf(place: Site["place"], feed = ""): Part {
    const isOpen =
      place.visibility !== "private" &&
      !place.hasPrivateParts &&
      Object.keys(this.connection.project_readers).length === 0;
    return { name: `${place.path} ${feed}`.trim(), publicName: `${isOpen ? place.path : place.ref.id} ${feed}`.trim() };
  }

  private add(site: Site): void {
    this.sites.set(placeKey(site.place), site);
  }

  private async list(): Promise<void> {
    const { round, connection, directory, sites, at } = this;
    const groups = groupsOf(connection);
    const named = connection.projects?.filter((name) => !name.endsWith("*")) ?? [];
    const listsAll = connection.projects ? named.length < connection.projects.length : !groups;
    let isWhole = true;
    for (const [index, group] of [...(groups ?? []), ...(listsAll ? [undefined] : [])].entries()) {
      const part = group === undefined ? undefined : { name: group, publicName: `groups[${index}]` };
      const isListed = await round.attempt(part, async () => {
        const listed = await directory.list(group);
        if (listed.length === 0 && !round.options.allowDeletions)
          throw new SourceError("It lists no projects. Check that the token may read some");
        for (const site of listed)
          if (follows(connection, namesOf(learn(this.known.get(placeKey(site.place)), site.place, at, at))))
            this.add(site);
      });
      isWhole &&= isListed;
    }

    const known = [...this.known.values()].filter((place) => follows(connection, namesOf(place)));
    const isCalled = (place: KnownPlace, name: string): boolean =>
      namesOf(place).some((one) => one.toLowerCase() === name.toLowerCase());
    const limit = pLimit(LOOK_UPS_AT_ONCE);
    await limit.map(named, async (name) => {
      const place = known.find((one) => isCalled(one, name) && !one.lost?.includes(name));
      const part = place ? this.partOf(place) : { name, publicName: `projects[${connection.projects?.indexOf(name)}]` };
      await round.attempt(part, () => this.find(place, name));
    });
    if (!isWhole) return;
    // Out of its group, or out of the token's sight.
    const unlisted = known.filter(
      (place) =>
        !sites.has(placeKey(place)) && place.lifecycle !== "deleted" && !named.some((name) => isCalled(place, name)),
    );
    await limit.map(unlisted, (place) =>
      round.attempt(this.partOf(place), () =>
        this.find(place).catch((error: unknown) =>
          hasStatus(error, 404, 410) ? this.gone.push(place) : Promise.reject(error),
        ),
      ),
    );
    if (!(await round.attempt(undefined, async () => round.guardDeletions("projects", this.gone.length, sites.size))))
      this.gone.length = 0;
  }

  /** By number where it is known, since an old path may lead nowhere. */
  private async find(known: KnownPlace | undefined, name = ""): Promise<void> {
    try {
      const site = await this.directory.find(known?.number ?? name);
      // The vendor may have followed a rename.
      const isOtherName = !known && ![site.place.path.toLowerCase(), site.place.number].includes(name.toLowerCase());
      this.add(isOtherName ? { ...site, place: { ...site.place, formerPath: name } } : site);
    } catch (error) {
      if (known && hasStatus(error, 403, 404, 410)) this.shut.add(placeKey(known));
      throw error;
    }
  }

  private async record(recorder: Recorder): Promise<void> {
    const { round, sites, at } = this;
    const places = Array.from(sites.values(), ({ place }) => place);
    round.count(
      await recorder.record(
        places.map((place) => ({ place, at })),
        true,
      ),
    );
    const taken = new Set(places.map(({ path }) => path.toLowerCase()));
    const gone = new Set(this.gone.map(placeKey));
    await recorder.revisePlaces((place) => {
      const lost = place.paths.filter(
        (path) => (path !== place.path || !sites.has(placeKey(place))) && taken.has(path.toLowerCase()),
      );
      const revised = { ...place, lost: lost.length > 0 ? lost : undefined };
      if (!this.shut.has(placeKey(place))) return revised;
      // What the token may no longer read may have turned private.
      return {
        ...revised,
        visibility: "private",
        seenAt: at,
        lifecycle: gone.has(placeKey(place)) ? "deleted" : place.lifecycle,
      };
    });
  }
}

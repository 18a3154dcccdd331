import { z } from "zod";
import { remembered } from "../../util/collections.js";
import { formatTime, type Micros } from "../../util/time.js";
import { type Api, ifShown } from "../common/api.js";
import { read } from "../common/payload.js";
import type { CheckIdentity } from "../kit/report.js";

const listed = z.array(z.object({ id: z.int() }));
const detailed = z.object({ last_pipeline: z.object({ id: z.int() }).nullish() });

function nameOf(id: number): string {
  return `#${id}`;
}

/** A project's pipeline schedules, read when first needed. A pipeline does not name its schedule, so we ask each one. */
export class Schedules {
  private readonly replies = new Map<string, Promise<unknown>>();
  /** The time from which the poll lists pipelines. */
  since: Micros = 0;

  constructor(
    private readonly api: Api,
    private readonly project: string,
  ) {}

  /** Names the schedule that started a pipeline, unless that schedule is deleted or hidden from the token. */
  async find(pipelineId: number): Promise<string | undefined> {
    const all = (await this.list()) ?? [];
    // We try each schedule's last pipeline first, because older versions ignore `updated_after` and list all that ever ran.
    for (const { id } of all) {
      const schedule = await this.ask(`/${id}`, (path) => this.api.get(path));
      if (read(detailed, schedule ?? {}).last_pipeline?.id === pipelineId) return nameOf(id);
    }
    for (const { id } of all) {
      const rows = await this.ask(`/${id}/pipelines`, (path) =>
        this.api.all(path, { updated_after: formatTime(this.since) }).then((found) => read(listed, found)),
      );
      if (rows?.some((row) => row.id === pipelineId)) return nameOf(id);
    }
    return undefined;
  }

  /** Says whether a scheduled check will not run again. One whose schedule is unknown may belong to any. */
  async hasEnded({ trigger, schedule }: CheckIdentity): Promise<boolean> {
    if (trigger !== "schedule") return false;
    return (await this.list())?.every(({ id }) => schedule !== undefined && nameOf(id) !== schedule) ?? false;
  }

  private list(): Promise<z.output<typeof listed> | undefined> {
    return this.ask("", async (path) => read(listed, await this.api.all(path)));
  }

  private ask<Reply>(part: string, fetch: (path: string) => Promise<Reply>): Promise<Reply | undefined> {
    const path = `${this.project}/pipeline_schedules${part}`;
    return remembered<string, Promise<unknown>>(this.replies, path, () => ifShown(fetch(path))) as Promise<
      Reply | undefined
    >;
  }
}

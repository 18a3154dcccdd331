import type { View } from "../../access/view.js";
import type { Series } from "../../measures/series.js";
import { newestSamples, readSeries } from "../../measures/series.js";
import { type Horizon, TODAY } from "../../projections/read/history.js";
import type { Sample } from "../../projections/read/samples.js";
import type { Subject } from "../../projections/read/subjects.js";
import type { MetricChangeItem } from "../../protocol/answers/entity.js";
import { plainRef } from "../../protocol/refs.js";
import { compareKeys, groupBy, type Key } from "../../util/collections.js";
import { difference } from "../../util/numbers.js";
import { formatTime } from "../../util/time.js";
import { shortKey } from "../page.js";

/** A change pairs a series' newest sample with the one before it. */
export interface MetricChange {
  key: Key;
  about: Subject;
  series: Series;
  current: Sample;
  previous: Sample | undefined;
}

const SERIES_PER_READ = 250;

export function changeKey({ type, id }: Subject, { metric, unit, dimensions }: Series): Key {
  return [type, id, metric, unit, shortKey(dimensions)];
}

/** Yields the changes of these subjects' series that come after a key, in order and in chunks. */
export async function* metricChanges(
  view: View,
  subjects: readonly Subject[],
  after: Key | undefined,
  horizon: Horizon = TODAY,
): AsyncGenerator<MetricChange[]> {
  const found = groupBy(
    await readSeries(
      view,
      subjects.map(({ subjectId }) => subjectId),
    ),
    ({ subjectId }) => subjectId,
  );
  const listed = subjects
    .flatMap((about) => (found.get(about.subjectId) ?? []).map((series) => ({ about, series })))
    .map(({ about, series }) => ({
      about,
      series,
      key: changeKey(about, series),
    }))
    .filter(({ key }) => !after || compareKeys(key, after) > 0)
    .sort((a, b) => compareKeys(a.key, b.key));
  while (listed.length > 0) {
    const chunk = listed.splice(0, SERIES_PER_READ);
    const samples = await newestSamples(
      view,
      chunk.map(({ series }) => series),
      2,
      horizon,
    );
    yield chunk.flatMap((one, index) => {
      const [current, previous] = samples[index] ?? [];
      return current ? [{ ...one, current, previous }] : [];
    });
  }
}

export function changeItem({ about, series, current, previous }: MetricChange): MetricChangeItem {
  return {
    subject: plainRef(about),
    metric: series.metric,
    dimensions: series.dimensions,
    current: current.value,
    ...(previous && { baseline: previous.value, ...difference(current.value, previous.value) }),
    unit: series.unit,
    occurred_at: formatTime(current.at),
  };
}

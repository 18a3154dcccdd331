import type { MeasureInput } from "../../measures/definitions.js";
import { REVIEW_WAIT } from "./vocabulary.js";

export const SOFTWARE_MEASURES: readonly MeasureInput[] = [
  {
    metric: REVIEW_WAIT,
    unit: "hour",
    clock: "working",
    people_only: true,
    start: ["software.review_requested"],
    stop: ["software.review_completed"],
    cancel: ["software.change_drafted", "software.change_merged", "software.change_closed"],
  },
];

import type { CompareAnswer } from "./compare.js";
import type { EvidenceAnswer } from "./get-evidence.js";
import type { InspectAnswer } from "./inspect.js";
import type { ObserveAnswer } from "./observe.js";
import type { QueryAnswer } from "./query.js";
import type { TimelineAnswer } from "./timeline.js";

/** Each tool's answer, by the tool's name. Lists are optional, because a page holds only those that fit its budget. */
export interface ToolAnswers {
  observe: ObserveAnswer;
  inspect: InspectAnswer;
  timeline: TimelineAnswer;
  query: QueryAnswer;
  compare: CompareAnswer;
  get_evidence: EvidenceAnswer;
}

export type ToolName = keyof ToolAnswers;

/** The answer to a call. When the arguments of `query` name a resource, its items are of that resource. */
export type AnswerTo<Name extends ToolName, Args = unknown> = ToolAnswers[Name] &
  (Name extends "query" ? (Args extends { resource: infer Resource } ? { resource: Resource } : unknown) : unknown);

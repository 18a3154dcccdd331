import type { Answer } from "./common.js";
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

/** When the arguments of `query` name a resource, the answer's items are of that resource. */
type QueryAnswerTo<Args> = Args extends { resource: infer Resource extends QueryAnswer["resource"] }
  ? Extract<QueryAnswer, { resource: Resource }>
  : QueryAnswer;

/** The answer to a call. A name that is only known at run time gives a plain `Answer`. */
export type AnswerTo<Name extends string, Args = unknown> = Name extends "query"
  ? QueryAnswerTo<Args>
  : Name extends ToolName
    ? ToolAnswers[Name]
    : Answer;

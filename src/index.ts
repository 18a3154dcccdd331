export type { Reader } from "./access/policy.js";
export { type Draft, Producer, type ProducerOptions, type Tally } from "./client/producer.js";
export type { DatabaseOptions } from "./db/open.js";
export type { Replies } from "./http/replies.js";
export { type Caller, operator, type Role } from "./identity/caller.js";
export type { Settings, SettingsInput } from "./measures/definitions.js";
export type { Answer, Meta } from "./protocol/answers/common.js";
export type { CompareAnswer } from "./protocol/answers/compare.js";
export type { EvidenceAnswer } from "./protocol/answers/get-evidence.js";
export type { AnswerTo, ToolAnswers, ToolName } from "./protocol/answers/index.js";
export type { InspectAnswer } from "./protocol/answers/inspect.js";
export type { FoldedSignals, ObserveAnswer } from "./protocol/answers/observe.js";
export type { QueryAnswer } from "./protocol/answers/query.js";
export type { SignalSummary } from "./protocol/answers/signal.js";
export type { TimelineAnswer } from "./protocol/answers/timeline.js";
export { type ErrorBody, type ErrorCode, SensusError } from "./protocol/errors.js";
export { LIMITS } from "./protocol/limits.js";
export {
  type Access,
  type Classification,
  type EntityRef,
  type EvidenceRef,
  type Observation,
  PROTOCOL,
} from "./protocol/observation.js";
export type { Severity, Signal, SignalStatus } from "./protocol/signal.js";
export type { Sync } from "./protocol/sync.js";
export type { IngestResult } from "./runtime/ingest.js";
export { Runtime, type RuntimeOptions } from "./runtime/runtime.js";
export type { Rule, RuleInput } from "./signals/rule.js";

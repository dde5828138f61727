// What a packed value need not spell out. The place of each entry in these lists is part of the storage format, so
// never change or remove one. An addition goes at the end, and makes a new format.

/** The first 128 take one byte each, and the rest take two. */
export const WORDS = [
  ...`id status key version data type error result lock in_doubt consent decided_by authorized_by attempt_count
  sent_at settled_at dispatch_id decisions ballots votes role proof member_id has_no_account is_actors model usage
  tool_calls tool_call_id name is_error meaning_digest parsed_digest must_be_first last_position waits node run_id
  args origin output provider_state key_window decision cost_usd started_by on_expiry policy_version target_key
  run.created run.parked run.done run.failed message input action.pending action.ready action.dispatched
  action.succeeded action.failed action.target_wanted action.target_locked approval.requested approval.approved
  child.started child.ended node.started node.ended item.started item.ended
  run action approval agent tool workflow code api mcp library console operator session api_key owner admin approver
  queued running waiting done failed pending ready dispatched succeeded approved driven parked closed wanted held
  user assistant read write R0 R1 R2 approve cancel default tool_call {}
  approvals.decide write_policy:confirm_all_writes`.split(/\s+/),
  "",
  "Every write needs approval.",
  '["write_policy:confirm_all_writes",null,1,true]',
  ...`cancelled denied rejected expired answered abandoned uncertain superseded undecidable blocked reject edit respond
  question system builder caller viewer runner roundtable R3 author is_by_caller call_site after write_ceilings
  interruption outage losses quota_used approval_id expires_at_ms preview_changes repeat_of risk_level grant grant_id
  original_args context resolution language line source text value update message_id client wrapper stored removed
  run.cancelled action.denied action.rejected action.expired action.cancelled action.answered action.abandoned
  action.uncertain action.interrupted action.unsent action.target_released approval.voted approval.rejected
  approval.answered approval.expired approval.cancelled approval.superseded child.waiting briefing summary
  model.replied state.saved state.restored state.read state.written cell.step cell.stored turn.started turn.ended
  runner.called runner.event custom sources instructions guard app why claim_ids plan steps step evidence
  can_undo undo undoes undone_by before`.split(/\s+/),
];

/** The commonest step keys. Each % stands for a whole number. */
export const STEP_KEYS = ["input/%", "reply/%", "reply/%/call/%", "reply/%/call/%#%", "reply/%/follow-up/%", "step/%"];

/** The prefixes of the ids that are stored in 17 bytes. Any other id is stored as text. */
export const ID_PREFIXES = ["run", "act", "apr", "thr", "aud", "wsp", "usr", "grt"];

/** The keys whose values come from users, models and tools. Each is stored as one JSON text, and so may be a blob. */
export const PAYLOAD_KEYS = new Set(
  `args original_args result output value input update metadata context attributes provider_state
  answer_schema`.split(/\s+/),
);

/**
 * The keys, in order, with which the commonest objects begin. `key=value` gives a key's usual value as JSON, and a
 * bare key's is null. An object that begins with a shape's keys stores only the values that are not the usual ones.
 */
const SHAPE_TEXTS = [
  // A run, and its first fact.
  `id kind status="done" agent tool workflow_id roundtable_id thread_id parent_id root_run_id actor answer output
  error usage metadata created_at updated_at workspace_id="default" started_by="owner" acts_for=false door chain depth=0
  parent_key wait_key turn=0 definition policies budget budget_raised write_calls=0 grant_ids store=true
  forgotten=false phase="closed" owner epoch=2 checkpoint last_seq signals=0 open_count=0 working_children=0`,
  `kind="agent" agent tool workflow_id roundtable_id thread_id parent_id definition`,
  `id workspace_id="default" created_at actor_id="owner" turns=1 line`,
  `id="owner" email attributes`,
  `input_tokens=0 output_tokens=0`,
  `role="assistant" content=""`,
  `id name args`,
  `code message`,
  // An action's first fact, in its public and private halves.
  `id run_id root_run_id tool tool_call_id args original_args origin="agent" side_effect="write" risk_level="R2"
  status="ready" approval_id attempt_count=0 result error repeat_of actor context authorized_by decided_by resolution
  created_at sent_at settled_at`,
  `workspace_id="default" key version=0 idempotency_key target_key repeat_key schema_digest proposed_digest lock
  lock_turn=0 expires_at_ms consent preview_changes=0 dispatch_id key_window interruption in_doubt=false
  has_stray_attempt=false`,
  `rule_id policy_version approval_id grant_id`,
  `args_digest preview asks`,
  // An approval, and what decides it.
  `id kind="tool_call" status="pending" run_id root_run_id action_id replaces tool tool_call_id args preview code
  answer_schema budget grant_id risk_level="R2" repeat_of actor reasons chain decisions created_at expires_at settled_at`,
  `workspace_id="default" version=1 key ballots acts_for=false`,
  `votes rule_id reason approvers quorum=1 allow_self=true timeout_seconds`,
  `by="owner" via at decision="approve" comment args_digest original_args value`,
  `id at operation target details by="owner" email via api_key_id actor_id workspace_id="default"`,
];

export interface Shape {
  number: number;
  keys: string[];
  usual: unknown[];
  /** An object with the usual values. */
  template: Record<string, unknown>;
}

export const SHAPES = SHAPE_TEXTS.map((text, number): Shape => {
  const fields = text.split(/\s+/).map((field) => field.split("="));
  const template = Object.fromEntries(fields.map(([key, usual = "null"]) => [key, JSON.parse(usual)]));
  return { number, keys: Object.keys(template), usual: Object.values(template), template };
});

// The record of a run. Callers, agents and the receiver share this process, and so one clock.
//
// Every record has `type` and `at`, and those of one job have `job`, its number.
//
//   fault      {kind, began}                          a kill or a reset, recorded once it is over
//   accepted   {turn, id, replayed}                   a send was acknowledged
//   cancelled  {}                                     a cancel was acknowledged
//   retried    {status?}                              a request got no reply, or a server error
//   refused    {action, status, body}                 a request got an error that it had not earned
//   sighting   {via, id, state, seq?, text?, sent?}   someone was shown the task
//   stream     {id, segments, whole}                  a standard stream, over all its connections
//   transcript {id, state, text}                      an AgentOS stream that reached its end
//   call       {turn, key, fails}                     an agent was called
//   step       {step, key, serial, results}           a step ran, which gets `serial` as its result and knew these
//   late       {}                                     an agent answered a turn that was over
//   delivery   {id, key, seq, state, body, text, taken}  a webhook arrived
//   abandoned  {}                                     the caller ran out of patience
//   unheard    {}                                     so did the receiver
//   listed     {id, state}                            afterwards: an entry of a list
//   stored     {id, task, events}                     afterwards: the task, and its events from the first
//
// The crowd's jobs have `retried`, `refused` and `abandoned`, and these:
//
//   joined     {id, turn, sent}                       a send or a retry was acknowledged; `sent` is its first try
//   revived    {id, from}                             the reply to a retry
//   deleted    {id, state}                            a delete was acknowledged
//   taken      {id, turn, owner, attempt}             the agent was called for a turn that it was not working on
//   freed      {id, turn, owner, attempt}             it is about to say its last words, or was told to stop
//   look       {cap, seats}                           the agent's queue on disk, and the cap from then on
//   outcome    {id, state}                            afterwards: how the task ended, or "gone"
//   leftovers  {rows}                                 afterwards: the seats and tallies of every queue
//
// The runners' are these:
//
//   harm       {kind}                                 a runner was sent this signal in mid-step
//   given      {id, token}                            a job reached a runner
//   callback   {token, sent, isStored, isLost}        the server answered a runner's callback
//   ran        {step, runner}                         a step began
//   done       {id, state, text}                      the job's task ended
//   busy       {runners}                              afterwards: how many held a job at once
//
// The operator's are these:
//
//   leaver     {org, tasks}                           an erasure was acknowledged, just before a kill
//   cut        {doomed}                               how many tasks the erasures had yet to reach at a kill
//   books      {usage, owners, failures}              afterwards: the lists of /admin
//   remains    {org, left, keyStatus}                 afterwards: a leaver's tasks that are there, and their key's reply

import { hasEnded } from "./view.mjs";

/** A call that left just before a fault can reach its agent just after it. */
export const IN_FLIGHT = 1000;

export class History {
  records = [];
  #start = performance.now();
  #endings = new Map();

  now() {
    return performance.now() - this.#start;
  }

  add(type, fields) {
    this.records.push({ type, at: this.now(), ...fields });
    if (type === "sighting" && hasEnded(fields.state)) this.#ending(fields.job).resolve();
  }

  /** Resolves once anyone has been shown that the job's task has ended. */
  ended(job) {
    return this.#ending(job).promise;
  }

  #ending(job) {
    if (!this.#endings.has(job)) this.#endings.set(job, Promise.withResolvers());
    return this.#endings.get(job);
  }
}

/** Gives a function from a type, and optionally a job's number, to those records in order of time. */
export function indexRecords(records) {
  const byType = Map.groupBy(records, ({ type }) => type);
  const byJob = Map.groupBy(records, ({ type, job }) => `${type} ${job}`);
  return (type, job) => (job === undefined ? byType.get(type) : byJob.get(`${type} ${job}`)) ?? [];
}

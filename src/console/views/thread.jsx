// A conversation: each of its tasks in turn, with their messages and artifacts.

/** @import { Artifact, Content, Entry, Message, Summary } from "../types.js" */
import { Fragment } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { moment } from "../model/format.js";
import { conversation, thread } from "../state/live.js";
import { filteredHref, hrefOf, openId, openOwner, route } from "../state/route.js";
import { account } from "../state/session.js";
import { taskOf } from "../state/tasks.js";
import { Abridged } from "./abridged.jsx";
import { Empty, Loading } from "./notices.jsx";
import { Outcome } from "./outcome.jsx";
import { FoldedJson, Parts } from "./parts.jsx";
import { usePinning } from "./pinning.js";
import { StatusName } from "./status.jsx";
import { Timeline } from "./timeline.jsx";

/** @param {Content} content */
function senderOf({ sender }) {
  if (openOwner.value) return "Caller";
  return sender === account.value?.caller.sender ? "Your task" : "A colleague's task";
}

/** @param {{message: Message, sender: string}} props */
function Bubble({ message, sender }) {
  const isCallers = message.role === "ROLE_USER";
  return (
    <article class={isCallers ? "user" : "agent"}>
      <h2>{isCallers ? sender : "Agent"}</h2>
      <Parts parts={message.parts} isAgents={!isCallers} />
      <FoldedJson label="Metadata" value={message.metadata} />
    </article>
  );
}

/** @param {{artifact: Artifact}} props */
function ArtifactCard({ artifact }) {
  return (
    <article class="artifact">
      <h2>
        Artifact <span>{artifact.name}</span>
      </h2>
      {artifact.description && <small>{artifact.description}</small>}
      <Parts parts={artifact.parts} isAgents />
      <FoldedJson label="Metadata" value={artifact.metadata} />
    </article>
  );
}

/** @param {{entry: Entry, sender: string}} props */
function EntryView({ entry: { message, artifact }, sender }) {
  return useMemo(() => {
    if (message) return <Bubble message={message} sender={sender} />;
    return artifact ? <ArtifactCard artifact={artifact} /> : null;
  }, [message, artifact]);
}

/** @param {{task: Summary, isOpen: boolean}} props */
function Divider({ task, isOpen }) {
  return (
    <div class="divider">
      <small>
        {task.agent} · {moment(task.created_at)}
      </small>
      <StatusName task={task} />
      {isOpen ? <b>This task</b> : <a href={filteredHref({ task: task.id })}>Open</a>}
    </div>
  );
}

/** @param {{task: Summary}} props */
function Kin({ task: { retry_of, retried_as } }) {
  if (!retry_of && !retried_as) return null;
  const hrefTo = (/** @type {string} */ task) => hrefOf({ ...route.value, task });
  return (
    <small class="links">
      {retry_of && <a href={hrefTo(retry_of)}>The task that this retries</a>}
      {retried_as && <a href={hrefTo(retried_as)}>Its retry</a>}
    </small>
  );
}

/** @param {{task: Summary, isOpen: boolean, isAlone: boolean}} props */
function TaskView({ task, isOpen, isAlone }) {
  const content = taskOf(task.id).content.value;
  const isInterrupted = taskOf(task.id).trouble.value !== undefined;
  const { id, context_id, created_at } = task;
  const details = useMemo(
    () => ({ id, context_id, created_at, metadata: content?.metadata }),
    [content?.metadata, created_at],
  );
  return (
    <div class={isOpen ? "task open" : "task"}>
      {!isAlone && <Divider task={task} isOpen={isOpen} />}
      {!content && !isInterrupted && <Loading what="the task" />}
      {!content && isInterrupted && (
        <Empty title="Not loaded yet">Its messages will appear when the server answers.</Empty>
      )}
      {content && (
        <>
          <Abridged
            items={content.entries}
            draw={(entry) => <EntryView key={entry.key} entry={entry} sender={senderOf(content)} />}
          />
          <Outcome task={task} isBehind={content.asOf < task.updated_at} />
          {isOpen && <Kin task={task} />}
          {isOpen && <FoldedJson label="Task details" value={details} />}
          {isOpen && <Timeline task={task} />}
        </>
      )}
    </div>
  );
}

/** @param {{label: string}} props */
function Earlier({ label }) {
  const shown = conversation.value;
  if (shown?.problem.value && !taskOf(openId.value).trouble.value) {
    return <small class="earlier">Other tasks of this conversation may be missing. {shown.problem.value}</small>;
  }
  if (!shown?.hasEarlier.value) return null;
  return (
    <button class="earlier" onClick={() => shown.showEarlier()}>
      {label}
    </button>
  );
}

export function Thread() {
  const stage = useRef(/** @type {HTMLElement | null} */ (null));
  usePinning(stage, openId.value);
  const tasks = thread.value;
  // A task that was opened by its id can lie before all that have been listed.
  const isApart =
    tasks.length > 1 && tasks[0].id === openId.value && !conversation.value?.listed.value.has(openId.value);
  return (
    <section class="stage" ref={stage} aria-label="Conversation" tabindex={0}>
      <div class="thread">
        {!isApart && <Earlier label="Show earlier tasks" />}
        {tasks.map((task, place) => (
          <Fragment key={task.id}>
            <TaskView task={task} isOpen={task.id === openId.value} isAlone={tasks.length === 1} />
            {isApart && place === 0 && <Earlier label="Show the tasks between" />}
          </Fragment>
        ))}
      </div>
    </section>
  );
}

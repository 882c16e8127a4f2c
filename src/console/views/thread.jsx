// A conversation: each of its tasks in turn, with their messages and artifacts.

/** @import { Artifact, Entry, Message, Summary } from "../types.js" */
import { useMemo, useRef } from "preact/hooks";
import { moment } from "../model/format.js";
import { conversation, thread } from "../state/live.js";
import { filteredHref, openId } from "../state/route.js";
import { taskOf } from "../state/tasks.js";
import { Abridged } from "./abridged.jsx";
import { Empty, Loading } from "./notices.jsx";
import { Outcome } from "./outcome.jsx";
import { FoldedJson, Parts } from "./parts.jsx";
import { usePinning } from "./pinning.js";
import { StatusName } from "./status.jsx";

/** @param {{message: Message}} props */
function Bubble({ message }) {
  const isCallers = message.role === "ROLE_USER";
  return (
    <article class={isCallers ? "user" : "agent"}>
      <h2>{isCallers ? "Caller" : "Agent"}</h2>
      <Parts parts={message.parts} />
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
      <Parts parts={artifact.parts} />
      <FoldedJson label="Metadata" value={artifact.metadata} />
    </article>
  );
}

/** @param {{entry: Entry}} props */
function EntryView({ entry: { message, artifact } }) {
  return useMemo(() => {
    if (message) return <Bubble message={message} />;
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
          <Abridged items={content.entries} draw={(entry) => <EntryView key={entry.key} entry={entry} />} />
          <Outcome task={task} isBehind={content.asOf < task.updated_at} />
          {isOpen && <FoldedJson label="Task details" value={details} />}
        </>
      )}
    </div>
  );
}

function Earlier() {
  const shown = conversation.value;
  if (shown?.problem.value && !taskOf(openId.value).trouble.value) {
    return <small class="earlier">Other tasks of this conversation may be missing. {shown.problem.value}</small>;
  }
  if (!shown?.hasEarlier.value) return null;
  return (
    <button class="earlier" onClick={() => shown.showEarlier()}>
      Show earlier tasks
    </button>
  );
}

export function Thread() {
  const stage = useRef(/** @type {HTMLElement | null} */ (null));
  usePinning(stage, openId.value);
  const tasks = thread.value;
  return (
    <section class="stage" ref={stage} aria-label="Conversation" tabindex={0}>
      <div class="thread">
        <Earlier />
        {tasks.map((task) => (
          <TaskView key={task.id} task={task} isOpen={task.id === openId.value} isAlone={tasks.length === 1} />
        ))}
      </div>
    </section>
  );
}

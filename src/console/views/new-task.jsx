// The pane for a new task: the agents that the token may run, and the examples on their cards.

import { useComputed } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { getCard } from "../api/tasks.js";
import { draftIds, draftOf, NEW, revise } from "../state/drafts.js";
import { chosenAgent } from "../state/plan.js";
import { runnableAgents } from "../state/session.js";
import { Composer } from "./composer.jsx";
import { focusMessage } from "./focus.js";
import { Empty } from "./notices.jsx";
import { PaneHeader } from "./pane-header.jsx";

const MAX_EXAMPLES = 6;

/** It goes after whatever has been typed. @param {string} example */
function takeExample(example) {
  const { text } = draftOf(NEW).peek();
  revise(NEW, { text: text.trim() ? `${text}\n${example}` : example });
  focusMessage();
}

/** @param {{agent: string}} props */
function Examples({ agent }) {
  const [examples, setExamples] = useState(/** @type {string[]} */ ([]));
  useEffect(() => {
    getCard(agent).then(
      (card) => setExamples(card.skills?.flatMap((skill) => skill.examples ?? []) ?? []),
      // They are a nicety: the form works without them.
      () => {},
    );
  }, []);
  return (
    <div class="examples" role="group" aria-label="Examples">
      {examples.slice(0, MAX_EXAMPLES).map((example) => (
        <button onClick={() => takeExample(example)}>{example}</button>
      ))}
    </div>
  );
}

function AgentChoice() {
  const chosen = useComputed(chosenAgent).value;
  // A message that may have arrived can only go again to where it went. Edit frees it.
  const isBound = useComputed(() => draftOf(NEW).value.outgoing !== undefined).value;
  if (!chosen) {
    return (
      <Empty title="Nothing to run">
        To send a task, sign in with a token that has the scope <code>agents:run</code>.
      </Empty>
    );
  }
  return (
    <section class="welcome">
      <h2>What should it do?</h2>
      <fieldset aria-label="Agent" disabled={isBound}>
        {runnableAgents.value.map(({ id, name, description }) => (
          <label key={id}>
            <input type="radio" name="agent" checked={id === chosen.id} onChange={() => revise(NEW, { agent: id })} />
            <b>{name}</b>
            <small>{description}</small>
          </label>
        ))}
      </fieldset>
      <Examples key={chosen.id} agent={chosen.id} />
    </section>
  );
}

export function NewTask() {
  return (
    <main class="pane">
      <PaneHeader title="New task" hasBack />
      <div class="stage">
        <AgentChoice />
      </div>
      {(runnableAgents.value.length > 0 || draftIds.value.has(NEW)) && <Composer id={NEW} />}
    </main>
  );
}

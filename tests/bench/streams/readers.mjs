// Reads a streamed answer in each dialect, and notes when each of its tokens came.
// A reader yields `{text, append}`, and checks no shapes, since that would be timed.

import assert from "node:assert/strict";
import { a2aRequest, agentOsMessage, answerOf, stateOf, textOf, userMessage } from "../../harness/index.mjs";

/** The piece of the answer in an A2A result of any version. */
function pieceOf(result) {
  const { artifact, append, artifacts } = result.artifactUpdate ?? result.task ?? result;
  if (artifact) return { text: textOf(artifact), append };
  return artifacts && { text: answerOf({ artifacts }), append: false };
}

async function* a2aPieces({ events, status, text }) {
  assert.equal(text, undefined, `Not a stream: ${status} ${text}`);
  let last;
  for await (const { json } of events) {
    last = json.result ?? json;
    yield pieceOf(last);
  }
  assert.equal(stateOf(last), "completed", JSON.stringify(last).slice(0, 500));
}

export function a2aReader(binding) {
  return async function* ({ api }, prompt) {
    const message = userMessage(prompt);
    const { path, body, headers } = a2aRequest(binding, "model", "SendStreamingMessage", { message });
    yield* a2aPieces(await api.stream(path, body, { headers }));
  };
}

export async function* agentOsReader({ api }, prompt) {
  yield* a2aPieces(await api.agentOsStream(agentOsMessage(prompt), { agent: "model" }));
}

export async function* chatReader({ api }, prompt) {
  const messages = [{ role: "user", content: prompt }];
  const { events } = await api.stream("/v1/chat/completions", { model: "model", messages, stream: true });
  for await (const { json } of events) yield json && SCRIPTED.openai(json);
}

export async function* responsesReader({ api }, prompt) {
  const { events } = await api.stream("/v1/responses", { model: "model", input: prompt, stream: true });
  for await (const { json } of events) {
    if (json.type === "response.output_text.delta") yield { text: json.delta, append: true };
  }
}

const SCRIPTED = {
  openai: (json) => ({ text: json.choices[0].delta.content ?? "", append: true }),
  native: (json) => ({ text: json.text ?? "", append: true }),
  a2a: (json) => pieceOf(json.result),
};

/** Reads the scripted server's own events, as the yardstick passes them on. */
export function scriptedReader(format) {
  return async function* ({ api }, prompt) {
    const { events } = await api.stream(`/${format}`, { id: 1, prompt });
    for await (const { json } of events) yield json && SCRIPTED[format](json);
  };
}

/** Asks for an answer that the scripted server has prepared, checks its text, and gives each token's delay in ms. */
export async function readAnswer(server, reader, { prompt, tokens, writtenAt }) {
  const delays = [];
  let text = "";
  let reached = 0;
  for await (const piece of reader(server, prompt)) {
    if (!piece) continue;
    const now = performance.now();
    if (piece.append) {
      text += piece.text;
    } else {
      // The tokens that a replacement drops have yet to come.
      if (!piece.text.startsWith(text)) delays.length = reached = 0;
      text = piece.text;
    }
    while (delays.length < tokens.length && reached + tokens[delays.length].length <= text.length) {
      reached += tokens[delays.length].length;
      delays.push(now - writtenAt[delays.length]);
    }
  }
  assert.ok(text === tokens.join(""), `The stream is not the scripted answer: ${text.slice(0, 200)}`);
  return delays;
}

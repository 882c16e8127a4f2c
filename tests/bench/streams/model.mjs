// A scripted server that streams answers in each agent's format, and notes when it wrote each token.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { listen, many } from "../../harness/index.mjs";

const WORDS = (
  "The ferry to Tórshavn leaves at nine, and a café on the upper deck serves crème brûlée for 7 €. " +
  'Passengers from 東京 or Αθήνα should bring identification: it is "checked" twice.\nUnfortunately, ' +
  "if the weather is bad we cannot guarantee that you will arrive on time 🙂"
).split(" ");
const word = (index) => ` ${WORDS[index % WORDS.length]}`;

/** Scripts: what the server says, and how many ms apart. */
export const words = (count, intervalMs = 0) => ({ tokens: many(count, word), intervalMs });
export const TYPICAL = words(500, 20);
export const LARGE = { tokens: many(20_000, (index) => padded(word(index), 50)), intervalMs: 0 };

function padded(text, bytes) {
  return text + ".".repeat(bytes - Buffer.byteLength(text));
}

const event = (json) => `data: ${JSON.stringify(json)}\n\n`;

/** For each format, the events of one reply to `request`: the first, one for each token, and the last. */
const FORMATS = {
  openai() {
    const fixed = { id: `chatcmpl-${randomUUID()}`, object: "chat.completion.chunk", created: 1, model: "scripted" };
    const chunk = (delta, finish_reason = null) => event({ ...fixed, choices: [{ index: 0, delta, finish_reason }] });
    return {
      first: chunk({ role: "assistant", content: "" }),
      token: (content) => chunk({ content }),
      last: `${chunk({}, "stop")}data: [DONE]\n\n`,
    };
  },
  native: () => ({ first: "", token: (text) => event({ text }), last: event({ state: "completed" }) }),
  a2a(request) {
    const [taskId, contextId] = [randomUUID(), randomUUID()];
    const reply = (result) => event({ jsonrpc: "2.0", id: request.json.id, result });
    const artifact = (text) => ({ artifactId: "answer", parts: [{ text }] });
    return {
      first: reply({ task: { id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } } }),
      token: (text, index) =>
        reply({ artifactUpdate: { taskId, contextId, artifact: artifact(text), append: index > 0 } }),
      last: reply({ statusUpdate: { taskId, contextId, status: { state: "TASK_STATE_COMPLETED" } } }),
    };
  },
};

/**
 * It serves each format below `/<format>`. `prepare(script)` gives an answer, `{prompt, tokens, writtenAt}`,
 * which goes to the request whose last prompt is that one.
 */
export async function startModel() {
  const answers = [];
  const server = await listen(async (request, response) => {
    if (request.method === "GET") return response.end(JSON.stringify(card(`${server.url}/a2a`)));
    const [, number] = [...request.text.matchAll(/Question (\d+)\./g)].at(-1);
    await play(answers[number], FORMATS[request.path.split("/")[1]](request), response);
  });
  function prepare(script) {
    const answer = { ...script, prompt: `Question ${answers.length}. When is the ferry?`, writtenAt: [] };
    answers.push(answer);
    return answer;
  }
  return { ...server, prepare };
}

function card(url) {
  const supportedInterfaces = [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
  return { name: "Scripted", supportedInterfaces, capabilities: { streaming: true } };
}

async function play({ tokens, intervalMs, writtenAt }, { first, token, last }, response) {
  response.writeHead(200, { "content-type": "text/event-stream" }).write(first);
  const began = performance.now();
  for (const [index, text] of tokens.entries()) {
    const early = began + (index + 1) * intervalMs - performance.now();
    if (early > 0) await sleep(early);
    const bytes = token(text, index);
    // After a retry, a token's delay still counts from its first write.
    writtenAt[index] ??= performance.now();
    if (!response.write(bytes)) await once(response, "drain");
  }
  response.end(last);
}

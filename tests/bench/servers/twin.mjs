// Runs in workerd: asks of the runtime all that a poll of a2a-edge must, and does no work of its own.
// It reads and writes the same headers, limits the time for a body, and with TASKS asks an object.

const READ = ["x-owner", "authorization", "if-none-match", "prefer"];
const READ_OF_A_POST = ["content-length", "content-type", "a2a-version", "accept"];
const CALL = JSON.stringify({ read: { log: { up_to: 16_384 }, after: { nonce: "n".repeat(36), offset: 400 } } });
const SUMMARY = { headers: { "x-reply": "r".repeat(330) } };

let head;

function reply(env) {
  head ??= new Response(null, { headers: env.HEADERS });
  return new Response(env.BODY, head);
}

async function readBody(request, env) {
  for (const name of READ_OF_A_POST) request.headers.get(name);
  const timer = setTimeout(() => {}, 20_000);
  await request.bytes();
  clearTimeout(timer);
  return reply(env);
}

async function askObject(request, env) {
  const summary = await env.TASKS.getByName(request.url).fetch("http://object/", { headers: { "x-call": CALL } });
  return summary.headers.get("x-reply") ? reply(env) : Response.error();
}

export class Task {
  fetch(request) {
    return request.headers.get("x-call") ? new Response(null, SUMMARY) : Response.error();
  }
}

export default {
  fetch(request, env, context) {
    for (const name of READ) request.headers.get(name);
    if (request.method === "POST") return readBody(request, env);
    if (!env.TASKS) return reply(env);
    const answered = askObject(request, env);
    context.waitUntil(answered);
    return answered;
  },
};

// Runs in workerd: asks of the runtime all that a poll of a2a-edge must, and does no work of its own.
// It reads and writes the same headers, limits the time for a body, and with TASKS asks an object.

const READ = ["x-owner", "authorization", "if-none-match", "prefer", "origin"];
const READ_OF_A_POST = ["content-length", "content-type", "a2a-version", "accept"];
const CALL = `http://object/recheck/${"n".repeat(36)}/400`;
const UNCHANGED = { status: 304 };

let head;

function reply(env) {
  head ??= new Response(null, { headers: env.HEADERS });
  return new Response(env.BODY, head);
}

async function readBody(request, env) {
  for (const name of READ_OF_A_POST) request.headers.get(name);
  const timer = setTimeout(() => {}, 20_000);
  await request.arrayBuffer();
  clearTimeout(timer);
  return reply(env);
}

async function askObject(request, env) {
  const { status } = await env.TASKS.getByName(request.url).fetch(CALL);
  return status === UNCHANGED.status ? reply(env) : Response.error();
}

export class Task {
  fetch(request) {
    return request.url === CALL ? new Response(null, UNCHANGED) : Response.error();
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

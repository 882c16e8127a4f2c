// Runs in workerd: gives the built Worker objects that fail as Cloudflare's do under too much load.
// Local workerd never reports an overload itself.

import built from "../../build/index.js";

export { IndexObject, TaskObject } from "../../build/index.js";

let calls = 0;

function overloadedNamespace() {
  const fetch = async () => {
    calls += 1;
    throw Object.assign(new Error("Durable Object is overloaded."), { overloaded: true, retryable: true });
  };
  return { idFromName: (name) => name, get: () => ({ fetch }), getByName: () => ({ fetch }) };
}

export default {
  fetch(request, env, context) {
    if (request.url.endsWith("/calls")) return Response.json(calls);
    return built.fetch(request, { ...env, TASKS: overloadedNamespace(), INDEX: overloadedNamespace() }, context);
  },
};

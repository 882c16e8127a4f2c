// Runs in workerd: gives the built Worker objects that fail as Cloudflare's do under too much load.
// Local workerd never reports an overload itself.

import Built from "../../build/index.js";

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
    return new Built(context, { ...env, TASKS: overloadedNamespace(), INDEX: overloadedNamespace() }).fetch(request);
  },
};

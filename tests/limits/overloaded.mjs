// Runs in workerd: gives the built Worker objects that fail as Cloudflare's do under too much load.
// Local workerd never reports an overload itself. The header `x-healthy` names the bindings to spare.

import built from "../../build/index.js";

export { DirectoryObject, IndexObject, QueueObject, TaskObject } from "../../build/index.js";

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
    const healthy = request.headers.get("x-healthy") ?? "";
    const names = ["TASKS", "INDEX"].filter((name) => !healthy.includes(name));
    const overloaded = Object.fromEntries(names.map((name) => [name, overloadedNamespace()]));
    return built.fetch(request, { ...env, ...overloaded }, context);
  },
};

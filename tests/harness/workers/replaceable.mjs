// Runs in workerd: an object's state as one instance sees it. Cloudflare lets a replaced instance
// run on, and tells it so only when it touches its storage.

/** `target` with these properties in place of its own. `check` runs before each of its methods. */
function view(target, properties, check) {
  return new Proxy(target, {
    get(_target, name) {
      const value = properties[name] ?? target[name];
      if (typeof value !== "function") return value;
      return (...args) => {
        check?.();
        return value.apply(target, args);
      };
    },
  });
}

/** Gives `{state, retire}`. After `retire()`, every call to that state's storage throws. */
export function replaceableState(ctx) {
  let retired = false;
  const check = () => {
    if (retired) throw new Error("Durable Object storage is no longer accessible: the object was replaced.");
  };
  const storage = view(ctx.storage, { sql: view(ctx.storage.sql, {}, check) }, check);
  return { state: view(ctx, { storage }), retire: () => (retired = true) };
}

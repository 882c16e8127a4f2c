// Where the npm package reaches into the Worker. These lie in a global, since a Worker's main module may
// export only handlers, and since a project's entry may wrap the Worker as it likes.

import { firstBadSetting, isLocalUrl } from "a2a-edge/wasm";

export const hooks = {
  /**
   * Gives the settings that the wasm reads. `defineAgents` replaces it.
   *
   * @param {object} env
   */
  withAgents: (env) => env,
  /**
   * Awaited when a step has done its work. `a2a-edge/testing` sets it, to crash the Worker there.
   *
   * @type {((name: string) => unknown) | undefined}
   */
  beforeStepIsStored: undefined,
  firstBadSetting,
  isLocalUrl,
};

Reflect.set(globalThis, Symbol.for("a2a-edge"), hooks);

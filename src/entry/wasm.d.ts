// What the Rust code exports. A handler that never had to wait returns its result with no promise.

declare module "a2a-edge/wasm" {
  interface ObjectState {
    abort(reason: string): void;
  }

  function reportTraps(): void;
  function __wbg_reset_state(): void;

  function firstBadSetting(env: object): string | undefined;
  function isLocalUrl(url: string): boolean;

  function serve(
    request: Request,
    env: object,
    context: object,
    body: Uint8Array | undefined,
    isGet: boolean,
  ): Response | Promise<Response>;

  class WasmObject {
    constructor(state: ObjectState, env: object);
    fetch(request: Request): Response | Promise<Response>;
    alarm(): void | Promise<void>;
  }

  class TaskObject extends WasmObject {}
  class IndexObject extends WasmObject {}
  class QueueObject extends WasmObject {}
  class DirectoryObject extends WasmObject {}
}

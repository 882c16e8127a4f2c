// Runs in workerd, before the Worker is loaded: notes the memory of the wasm instance that it makes.

let memory;

WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
  construct(Instance, args) {
    const instance = new Instance(...args);
    memory = instance.exports.memory;
    return instance;
  },
});

export function wasmBytes() {
  return memory?.buffer.byteLength ?? 0;
}

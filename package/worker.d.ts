// The types of `a2a-edge` itself: the Worker, and the classes of its Durable Objects.

export type { Artifact, Message, Part, Task, Turn, Update } from "./types.js";

declare class DurableObject {
  constructor(state: object, env: object);
  fetch(request: Request): Response | Promise<Response>;
  alarm(): void | Promise<void>;
}

export class TaskObject extends DurableObject {}
export class IndexObject extends DurableObject {}
export class QueueObject extends DurableObject {}
export class DirectoryObject extends DurableObject {}

declare const worker: {
  fetch(
    request: Request,
    env: object,
    context: { waitUntil(work: Promise<unknown>): void },
  ): Response | Promise<Response>;
};
export default worker;

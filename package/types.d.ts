// The types of `a2a-edge/agents`. Messages, parts and artifacts are A2A 1.0's.

/**
 * Adds agents to every environment, by id. Call it at the top level of the entry file.
 *
 * An environment's `AGENTS` variable may add more. One with the same id replaces the agent if it has a
 * `kind`, and otherwise changes only the settings that it names.
 */
export function defineAgents<Env = Record<string, any>>(
  agents: Record<string, Agent<Env> | JavaScriptAgent<Env>["run"]>,
): void;

export type Agent<Env = Record<string, any>> = JavaScriptAgent<Env> | ConfiguredAgent;

/** An agent that runs inside the Worker. */
export interface JavaScriptAgent<Env = Record<string, any>> extends Settings {
  kind?: never;
  /**
   * Takes one turn. A string is the answer's text, and a `Response` is read as an `http` agent's reply.
   * If it throws, it is called again, until its `attempts` are used up. One that has written may return nothing.
   */
  run(turn: Turn, context: Context<Env>): Reply | void | Promise<Reply | void>;
  heartbeat_seconds?: number;
  /** What a `Response` that it returns is in. By default `native`. */
  format?: Format;
}

export type Format = "native" | "text" | "openai" | "anthropic" | "ai-sdk";

/** An agent with the settings that it would have under `AGENTS`. `a2a-edge check` judges them. */
export type ConfiguredAgent = OpenAiAgent | A2aAgent | HttpAgent | RunnerAgent | EchoAgent;

/** Where an agent is, and how to be let in. It needs a `url` or a `service`. */
export interface Endpoint extends Settings {
  run?: never;
  url?: string;
  /** The name of a service binding. */
  service?: string;
  /** The name of the secret that holds its bearer token. */
  token_secret?: string;
  headers?: Record<string, string | { secret: string }>;
}

export interface OpenAiAgent extends Endpoint {
  kind: "openai";
  model: string;
  system?: string;
  parameters?: Record<string, unknown>;
  history_bytes?: number;
  allow_truncated?: boolean;
}

export interface A2aAgent extends Endpoint {
  kind: "a2a";
  card_url?: string;
}

export interface HttpAgent extends Endpoint {
  kind: "http";
  cancel_url?: string;
  format?: Format;
  heartbeat_seconds?: number;
}

/** An agent whose runners take its jobs: see `a2a-edge/runner`. */
export interface RunnerAgent extends Settings {
  kind: "runner";
  run?: never;
  heartbeat_seconds?: number;
}

export interface EchoAgent extends Settings {
  kind: "echo";
  run?: never;
}

export interface Settings {
  name?: string;
  description?: string;
  skills?: (string | Skill)[];
  input_modes?: string[];
  scope?: string;
  deadline_seconds?: number;
  timeout_seconds?: number;
  input_timeout_seconds?: number;
  attempts?: number;
  dedupe?: boolean;
  max_concurrency?: number;
  location_hint?: "wnam" | "enam" | "sam" | "weur" | "eeur" | "apac" | "apac-ne" | "apac-se" | "oc" | "afr" | "me";
  max_waiting?: number;
  queue_timeout_seconds?: number;
  ordered?: boolean;
}

export interface Skill {
  id: string;
  name?: string;
  description?: string;
  tags?: string[];
  examples?: string[];
}

export interface Context<Env = Record<string, any>> {
  /** The Worker's variables, secrets and bindings. */
  env: Env;
  /** The same on every call for a turn. Check it before work that must not happen twice. */
  idempotencyKey: string;
  /** Those that an `http` agent is sent, such as `traceparent`. */
  headers: Headers;
  /** Aborted when the call is over, as on a cancel or a timeout. */
  signal: AbortSignal;
  /**
   * Runs `work` and stores its result, which must be JSON of up to 1 MiB. When the function runs again,
   * this gives that result and runs nothing. A name that comes again is numbered. If `work` throws, the call ends as a
   * fault, which no `catch` around this sees. To go on after a failure, catch it inside `work`.
   */
  step<Result>(
    name: string,
    work: (context: StepContext) => Result | Promise<Result>,
    options?: StepOptions,
  ): Promise<Result>;
  /** The task needs input, and sleeps. Gives the caller's answer. */
  ask(question: string | { text?: string; data?: unknown }): Promise<Message>;
  /** The task sleeps, on an alarm. */
  sleep(seconds: number): Promise<void>;
  /** Streams more of the answer, which holds each write exactly once. */
  write(text: string): void;
  /** Sets the progress note. */
  progress(text: string): void;
  /** Adds whole numbers by name, such as `input_tokens`, to the owner's usage. Call it inside the step that did the work. */
  usage(counts: Record<string, number | undefined>): void;
  /**
   * Stores a file of up to 100 MiB, and gives the part that names it in an answer's artifact. It needs the `FILES` bucket.
   * Call it inside a step, so that it is not done again.
   */
  upload(body: UploadBody, options?: UploadOptions): Promise<Part & { url: string }>;
  /** The earlier completed exchanges of this caller, agent and context, oldest first. */
  conversation(): Promise<Exchange[]>;
}

export type UploadBody = string | ArrayBuffer | ArrayBufferView<ArrayBuffer> | Blob | ReadableStream | Response;

export interface UploadOptions {
  name?: string;
  /** By default the body's own, or else `application/octet-stream`. */
  mediaType?: string;
}

export interface StepContext {
  /** The same on every run of this step, and for no other step. */
  idempotencyKey: string;
  signal: AbortSignal;
}

export interface StepOptions {
  /** If it was started and did not finish, the task fails as `STEP_INTERRUPTED` in place of running it again. */
  once?: boolean;
}

/** The text of an earlier task's message, and of its answer. */
export interface Exchange {
  question: string;
  answer: string;
}

/** What an agent is given. It is also the body of the request to an `http` agent. */
export interface Turn {
  task: Task;
  /** The caller's message that began this turn. */
  message: Message;
  metadata?: Record<string, unknown>;
  /** The one that a REST send named. */
  skill?: string;
  acceptedOutputModes?: string[];
  caller: { owner: string; sub: string; org?: string };
  /** The call's number, from 1. A repeat after a crash keeps it. */
  attempt: number;
  /** Where to post updates after a reply of `working`, with this call's token as the bearer token. */
  callback?: { url: string; token: string };
  /** For an `http` agent, the steps that it has finished. */
  steps?: { name: string; result?: unknown; text?: string }[];
}

export type Reply = Update | string | Response;

/** What an agent reports, in its reply or in a callback. */
export interface Update {
  /** By default `completed` in a reply, and `working` in a callback. */
  state?: "working" | "input-required" | "auth-required" | "completed" | "failed" | "rejected";
  text?: string;
  data?: unknown;
  /** Each replaces the one with its `artifactId`, or adds to it with `append`. */
  artifacts?: (Artifact & { append?: boolean })[];
  /** Whole numbers by name, such as `input_tokens` or `pages`, which add up in the owner's usage. */
  usage?: Record<string, number>;
  /** Ignored. */
  metadata?: Record<string, unknown>;
  /** How an `http` agent stores a step. */
  journal?:
    | { finished: string; result?: unknown; text?: string }
    | { starting: string }
    | { asking: string }
    | { sleeping?: string; seconds: number };
}

export interface Task {
  id: string;
  contextId: string;
  status: { state: string; message?: Message; timestamp?: string };
  history?: Message[];
  artifacts?: Artifact[];
  metadata?: Record<string, unknown>;
}

export interface Message {
  messageId: string;
  role: "ROLE_USER" | "ROLE_AGENT";
  parts: Part[];
  taskId?: string;
  contextId?: string;
  referenceTaskIds?: string[];
  extensions?: string[];
  metadata?: Record<string, unknown>;
}

export interface Artifact {
  artifactId: string;
  parts: Part[];
  name?: string;
  description?: string;
  metadata?: Record<string, unknown>;
}

/** It has one of `text`, `data`, `url` and `raw`. */
export interface Part {
  text?: string;
  data?: unknown;
  url?: string;
  /** A file's bytes, in base64. */
  raw?: string;
  filename?: string;
  mediaType?: string;
  metadata?: Record<string, unknown>;
}

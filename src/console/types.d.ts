// The shapes that the console's modules share.

/** An A2A 1.0 part. In the model, text is held as `pieces`. */
export interface Part {
  text?: string;
  pieces?: string[];
  data?: unknown;
  raw?: string;
  url?: string;
  filename?: string;
  mediaType?: string;
  metadata?: object;
}

export interface Message {
  messageId: string;
  role: string;
  parts: Part[];
  metadata?: object;
}

export interface Artifact {
  artifactId: string;
  name?: string;
  description?: string;
  parts: Part[];
  metadata?: object;
}

export interface A2aStatus {
  state: string;
  timestamp: string;
  message?: Message;
}

export interface Chunk {
  artifact: Artifact;
  append?: boolean;
}

export interface StreamEvent {
  statusUpdate?: { status: A2aStatus };
  artifactUpdate?: Chunk;
  error?: { message: string };
}

/** A REST task with `view=summary`. */
export interface Summary {
  id: string;
  agent: string;
  context_id: string;
  title?: string;
  status: string;
  status_message?: string;
  waiting_for?: string;
  attempts?: { count: number; last_error?: string };
  error?: { code: string; message: string };
  retry_of?: string;
  retried_as?: string;
  created_at: string;
  updated_at: string;
}

/** A REST task with `view=transcript`. */
export interface Transcript extends Summary {
  transcript: { message?: Message; artifact?: Artifact }[];
  metadata?: object;
  last_event_id: string;
  sender: string;
}

/** One entry of a task's timeline. */
export interface Stretch {
  kind: "wait" | "attempt" | "step" | "question" | "ending" | "omitted";
  at: string;
  seconds: number;
  open?: boolean;
  for?: string;
  cause?: string;
  name?: string;
  status?: string;
  code?: string;
  count?: number;
  omitted_before?: number;
}

/** One thing in a task's thread. Its key stays the same from one reading to the next. */
export interface Entry {
  key: string;
  message?: Message;
  artifact?: Artifact;
}

export interface Content {
  entries: Entry[];
  metadata?: object;
  /** The `updated_at` of the status that goes with it. */
  asOf: string;
  /** The id of the last event when it was read whole, as it is for each question. */
  readUpTo: string;
  sender: string;
}

export interface Agent {
  id: string;
  name: string;
  description: string;
  can_run: boolean;
  can_read: boolean;
  can_manage: boolean;
}

export interface Account {
  agents: Agent[];
  default: string | null;
  caller: { owner: string; org?: string; sub: string; sender: string; can_operate: boolean };
}

export interface Attachment {
  id: string;
  name: string;
  type: string;
  size: number;
  /** If it was uploaded. Otherwise the tab keeps its content. */
  url?: string;
}

/** What someone has put in the composer. `data` is JSON as typed. */
export interface Writing {
  text: string;
  data?: string;
  files: Attachment[];
}

/** Where a message goes. An answer has a task and a turn, and a follow-up only a context. */
export interface Aim {
  agent: string;
  contextId?: string;
  taskId?: string;
  turn?: number;
  /** The server takes an answer for no question that came after this event. */
  seen?: string;
}

/** A message that has left the composer. Its key makes a second send of it a retry. */
export interface Outgoing extends Writing {
  key: string;
  aim: Aim;
  /** Why the last try got no answer. */
  setback?: string;
}

export interface Draft extends Writing {
  /** For a new task, the agent that was picked. */
  agent?: string;
  /** The turn whose question was open when this was begun. */
  answering?: number;
  /** Sent, and not yet confirmed. */
  outgoing?: Outgoing;
  /** Taken back unconfirmed. If it is sent unchanged, that is still a retry. */
  withdrawn?: Outgoing;
  problem?: string;
}

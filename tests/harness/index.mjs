// What the black-box tests share: the built Worker on bare workerd, one client for it, and ways to wait.

export { Client } from "./client/index.mjs";
export { a2aRequest, a2aResult, BINDINGS, HTTP, JSONRPC, LEGACY } from "./client/a2a.mjs";
export { agentOsMessage, agentOsPath, agentOsRequest, agnoMessage } from "./client/agentos.mjs";
export { collect, fold, foldArtifact, readUntil } from "./client/events.mjs";
export { fromLegacy, legacyParams } from "./client/legacy.mjs";
export { OPERATIONS } from "./client/operations.mjs";
export { agentOsError, agentOsTask, restError, restTask } from "./client/replies.mjs";
export { restParts, restSend, restState, WAIT } from "./client/rest.mjs";
export { taskRequests } from "./client/routes.mjs";
export { shaped } from "./client/shapes.mjs";
export { answerOf, assertCompleted, assertFailed, stateOf, textOf, userMessage } from "./client/tasks.mjs";

export { counted, LONG_SLEEP } from "./echo.mjs";
export { recordingAgent, serve, serveCounted, storedText } from "./fixtures.mjs";
export { listen } from "./listen.mjs";
export { atOnce, many, repeat } from "./many.mjs";
export { root } from "./paths.mjs";
export { startPuppet } from "./puppet.mjs";
export { python } from "./python.mjs";
export { freePort, startServer } from "./server.mjs";
export { until } from "./until.mjs";

export { answerOf, counted, fold, stateOf } from "../../harness/index.mjs";

import { libraryCases } from "./cases.mjs";

libraryCases("Node");

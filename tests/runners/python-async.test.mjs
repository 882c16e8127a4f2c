import { libraryCases } from "./cases.mjs";

libraryCases("async Python");

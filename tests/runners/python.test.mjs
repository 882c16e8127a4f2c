import { libraryCases } from "./cases.mjs";

libraryCases("plain Python");

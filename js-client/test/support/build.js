// Builds the server before the test files start, so that they do not race to write it.

import { binary } from "./server.js";

await binary();

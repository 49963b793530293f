import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["js-client/types/", "data/", ".tools/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  // The SDK runs in browsers, workers, Node.js and Bun, so it may assume only what they share.
  { files: ["js-client/src/**"], languageOptions: { globals: globals["shared-node-browser"] } },
  { files: ["web/**", "docs/examples/*/page/**"], languageOptions: { globals: globals.browser } },
  { files: ["*.js", "**/test/**", "docs/examples/*/*.js", "docs/examples/*/backend/**"], languageOptions: { globals: globals.nodeBuiltin } },
];

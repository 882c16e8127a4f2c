// ESLint's rules for all JavaScript in the repository. Paths are relative to its top level.

import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/", "target/", "**/.wrangler/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "smart"],
      "no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { ignores: ["src/console/**"], languageOptions: { globals: globals.nodeBuiltin } },
  { files: ["src/console/**/*.jsx"], languageOptions: { parserOptions: { ecmaFeatures: { jsx: true } } } },
  // The console's tests hold functions that run in the page.
  { files: ["src/console/**/*.{js,jsx}", "tests/console/**"], languageOptions: { globals: globals.browser } },
];

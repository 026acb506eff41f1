import js from "@eslint/js";
import reactHooks from "eslint-plugin-react-hooks";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["target", "**/dist"]),
  js.configs.recommended,
  typescript.configs.strict,
  { files: ["*.js", "tests/**/*.js"], languageOptions: { globals: globals.node } },
  // RavenDB's client names a collection after an entity's class.
  { files: ["tests/clients/*.js"], rules: { "@typescript-eslint/no-extraneous-class": "off" } },
  { files: ["studio-ui/*.js"], languageOptions: { globals: globals.node } },
  {
    files: ["studio-ui/src/**/*.{ts,tsx}"],
    extends: [reactHooks.configs.flat.recommended],
    // Rest destructuring removes known members from an object, and keeps the unknown ones.
    rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] },
  },
  {
    files: ["crates/script/src/**/*.js"],
    languageOptions: { sourceType: "script", globals: { host: "readonly", load: "readonly", output: "readonly" } },
    rules: {
      // The prelude patches built-ins by name.
      "prefer-rest-params": "off",
      "@typescript-eslint/no-dynamic-delete": "off",
      // Each file is evaluated as a function body, so its declarations cannot redeclare a global.
      "no-redeclare": ["error", { builtinGlobals: false }],
    },
  },
);

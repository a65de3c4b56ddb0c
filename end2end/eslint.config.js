import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig({ ignores: ["test-results", "playwright-report"] }, js.configs.recommended, {
  files: ["**/*.ts"],
  extends: [ts.configs.recommended],
  languageOptions: { parserOptions: { projectService: true } },
  // A forgotten `await` makes a check that cannot fail.
  rules: { "@typescript-eslint/no-floating-promises": "error" },
});

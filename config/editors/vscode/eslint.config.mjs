// For the extension and the package's own scripts. Paths start at the repository's root.

import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

// A module of the extension imports only those after it, so no imports go in a circle.
const MODULES = `extension commands statusBar documents workspace diagnostics programs
  view runner alerts tree branch sources looks results outline preview project reloads
  failures locator notices texts wording mirror caseList connection paths protocol`.split(/\s+/);

const importsPointDown = MODULES.map((name, index) => {
  const regex = `^\\.(?!.*/(${MODULES.slice(index + 1).join("|")})$)`;
  const message = "It must come later than this module in MODULES, in eslint.config.mjs.";
  return {
    files: [`**/${name}.ts`],
    rules: { "no-restricted-imports": ["error", { patterns: [{ regex, message }] }] },
  };
});

export default defineConfig(
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-control-regex": "off", // Control characters are matched in order to spell them out.
      "prefer-const": "error",
    },
  },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: {
      parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname },
    },
    rules: {
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    },
  },
  importsPointDown,
  { files: ["eb_daemon/frontends/web/**"], languageOptions: { globals: globals.browser } },
  { files: ["eb_daemon/{kinds,execution}/**"], languageOptions: { globals: globals.node } },
);

import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["dist/", "target/"] },
  js.configs.recommended,
  // Tests and the benchmark hold functions that run in the page.
  { files: ["**/*.mjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ["web/boot.js"], languageOptions: { sourceType: "script", globals: { ...globals.browser, wasm_bindgen: "readonly", fzstd: "readonly" } } },
  { files: ["web/sw.js"], languageOptions: { sourceType: "script", globals: globals.serviceworker } },
];

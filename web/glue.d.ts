/** From wasm-bindgen's glue, which scripts/lib/package.mjs puts ahead of boot.js. */
declare function wasm_bindgen(options: { module_or_path: WebAssembly.Module }): Promise<unknown>;

/** From wasm-bindgen's glue, which scripts/lib/package.mjs puts ahead of boot.js. */
declare function wasm_bindgen(options: { module_or_path: WebAssembly.Module }): Promise<unknown>;
/** Likewise, from the package of that name. */
declare const fzstd: typeof import("fzstd");

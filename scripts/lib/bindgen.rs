//! The part of the `wasm-bindgen` command that Trunk calls. The whole command also holds a test runner, whose HTTP and
//! TLS stack takes most of its time to build. scripts/lib/tools.sh writes this file's manifest.

use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let mut bindgen = Bindgen::new();
    let mut out_folder = String::from(".");
    for argument in std::env::args().skip(1) {
        match argument.split_once('=').unwrap_or((&argument, "")) {
            ("--version", _) => {
                println!("wasm-bindgen {}", env!("CARGO_PKG_VERSION"));
                return Ok(());
            }
            ("--target", "no-modules") => _ = bindgen.no_modules(true)?,
            ("--out-dir", folder) => out_folder = folder.into(),
            ("--out-name", name) => _ = bindgen.out_name(name),
            ("--no-typescript", _) => _ = bindgen.typescript(false),
            _ if argument.starts_with('-') => return Err(format!("{argument} is not supported").into()),
            _ => _ = bindgen.input_path(&argument),
        }
    }
    Ok(bindgen.omit_default_module_path(false).generate(out_folder)?)
}

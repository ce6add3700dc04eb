//! One rule for each file. build.rs declares every file of this folder as a module, and lists its `RULE` in `RULES`.

use super::rule::Rule;

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

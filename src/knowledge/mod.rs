//! What Stallscope knows about kernels, engines and their flags, and about hardware and models.
//! The facts are tables in `data/`, and each row is tested.

pub mod advice;
pub mod attention_labels;
pub mod calls;
pub mod capture;
pub mod ceilings;
pub mod context;
pub mod engines;
pub mod fusions;
pub mod gemm_names;
pub mod hardware;
pub mod host_code;
pub mod kernel_names;
pub mod kernel_signs;
pub mod kernel_types;
pub mod kernels;
pub mod labels;
pub mod model_signs;
pub mod models;
pub mod occupancy;
pub mod operators;
pub mod precision;
pub mod public_names;
pub mod units;

use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The tables are compiled in and every one is parsed by a test, so no input can make this fail.
#[expect(clippy::expect_used)]
pub fn table<T: DeserializeOwned>(toml: &str) -> T {
    toml::from_str(toml).expect("a built-in table is valid")
}

/// A regular expression, as a table writes it.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub regex_lite::Regex);

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;
    fn try_from(text: String) -> Result<Self, Self::Error> {
        regex_lite::Regex::new(&text).map(Self)
    }
}

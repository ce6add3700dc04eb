//! What a kernel does, judged by its name.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_tuple::Deserialize_tuple;

use super::kernel_names::function_name;
use crate::trace::{Category, Phase};

#[derive(Deserialize)]
struct Table {
    generated: Vec<GeneratedRule>,
    rule: Vec<Rule>,
    phase: Vec<PhaseRule>,
    operation: Vec<OperationRule>,
    group_size: Vec<GroupSizeRule>,
}

/// A table writes it as a pair.
#[derive(Deserialize_tuple)]
pub(super) struct Needle {
    /// What to look for, in lower case.
    pub text: String,
    /// A real kernel name that it must catch.
    #[cfg_attr(not(test), expect(dead_code))]
    pub example: String,
}

#[derive(Deserialize)]
struct Rule {
    category: Category,
    backend: Option<String>,
    #[serde(default)]
    whole_name: bool,
    patterns: Vec<Needle>,
}

#[derive(Deserialize)]
struct GeneratedRule {
    category: Category,
    #[serde(default)]
    needs_reduction: bool,
    patterns: Vec<Needle>,
}

#[derive(Deserialize)]
struct PhaseRule {
    phase: Phase,
    patterns: Vec<Needle>,
}

#[derive(Deserialize)]
struct OperationRule {
    name: String,
    patterns: Vec<Needle>,
}

#[derive(Deserialize)]
struct GroupSizeRule {
    argument: usize,
    patterns: Vec<Needle>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| super::table(include_str!("data/kernels.toml")));

fn any_in(needles: &[Needle], text: &str) -> bool {
    needles.iter().any(|needle| text.contains(&needle.text))
}

fn rule(name: &str) -> Option<&'static Rule> {
    let whole = name.to_lowercase();
    let function = function_name(name).to_lowercase();
    // Argument types mislead (an attention kernel takes a KV cache type), so they count only when nothing else does.
    let by_function =
        TABLE.rule.iter().find(|rule| any_in(&rule.patterns, if rule.whole_name { &whole } else { &function }));
    by_function.or_else(|| TABLE.rule.iter().find(|rule| any_in(&rule.patterns, &whole)))
}

/// The category of a kernel that torch.compile wrote. Its name starts with its kind: pointwise, a reduction, a
/// persistent reduction, a template, a list of tensors or a split scan. Without unique names it is only `triton_`.
fn generated_category(name: &str) -> Option<Category> {
    let rest = name.strip_prefix("triton_")?;
    let kind = rest.split('_').next().unwrap_or_default();
    if !matches!(kind, "" | "poi" | "red" | "per" | "tem" | "for" | "spl") {
        return None;
    }
    let is_reduction = matches!(kind, "red" | "per");
    let fits = |rule: &&GeneratedRule| (is_reduction || !rule.needs_reduction) && any_in(&rule.patterns, name);
    Some(TABLE.generated.iter().find(fits).map_or(Category::Glue, |rule| rule.category))
}

pub fn category(name: &str) -> Category {
    if let Some(category) = generated_category(name) {
        return category;
    }
    rule(name).map_or(Category::Other, |rule| rule.category)
}

/// The library that a collective kernel comes from.
pub fn backend(name: &str) -> &'static str {
    rule(name).and_then(|rule| rule.backend.as_deref()).unwrap_or("other")
}

pub const ALL_REDUCE: &str = "allreduce";
pub const ALL_TO_ALL: &str = "alltoall";
pub const BROADCAST: &str = "broadcast";
pub const GATHER: &str = "gather";
pub const SCATTER: &str = "scatter";
pub const SEND_RECV: &str = "sendrecv";

pub const UNKNOWN_OPERATION: &str = "collective";

/// The operation that a collective kernel, or a host-side call, names.
pub fn operation(name: &str) -> Option<&'static str> {
    let find = |text: &str| {
        let text = text.to_lowercase().replace(['_', ' '], "");
        TABLE.operation.iter().find(|rule| any_in(&rule.patterns, &text)).map(|rule| rule.name.as_str())
    };
    find(&function_name(name)).or_else(|| find(name))
}

/// The number of ranks that a collective kernel was compiled for.
pub fn group_size(name: &str) -> Option<u32> {
    let (rule, at) = TABLE.group_size.iter().find_map(|rule| {
        let at = rule.patterns.iter().find_map(|needle| name.find(&needle.text))?;
        Some((rule, at))
    })?;
    let (_, arguments) = name[at..].split_once('<')?;
    let argument = arguments.split('>').next()?.split(',').nth(rule.argument)?;
    // Nsight writes `(unsigned int)4` where PyTorch writes `4u`.
    argument.rsplit(')').next()?.trim().trim_end_matches('u').parse().ok()
}

/// The phase in which alone this kernel runs.
pub fn phase(name: &str) -> Option<Phase> {
    let name = function_name(name).to_lowercase();
    TABLE.phase.iter().find(|rule| any_in(&rule.patterns, &name)).map(|rule| rule.phase)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::knowledge::kernel_names::demangled;

    #[test]
    fn every_pattern_catches_its_example() {
        for rule in &TABLE.rule {
            for Needle { text: pattern, example } in &rule.patterns {
                assert!(example.to_lowercase().contains(pattern), "{pattern} is not in {example}");
                assert_eq!(category(example), rule.category, "{example}");
                assert_eq!(backend(example), rule.backend.as_deref().unwrap_or("other"), "{example}");
            }
        }
        for rule in &TABLE.generated {
            for Needle { text: pattern, example } in &rule.patterns {
                assert!(example.contains(pattern), "{pattern} is not in {example}");
                assert_eq!(category(example), rule.category, "{example}");
            }
        }
        for rule in &TABLE.phase {
            for Needle { text: pattern, example } in &rule.patterns {
                assert!(example.to_lowercase().contains(pattern), "{pattern} is not in {example}");
                assert_eq!(phase(example), Some(rule.phase), "{example}");
            }
        }
        for rule in &TABLE.operation {
            for Needle { text: pattern, example } in &rule.patterns {
                assert!(example.to_lowercase().replace('_', "").contains(pattern), "{pattern} is not in {example}");
                assert_eq!(operation(example), Some(rule.name.as_str()), "{example}");
            }
        }
    }

    #[test]
    fn a_group_size_is_read_from_the_template() {
        for Needle { example, .. } in TABLE.group_size.iter().flat_map(|rule| &rule.patterns) {
            assert_eq!(group_size(example), Some(4), "{example}");
        }
        for name in ["cross_device_reduce_1stage", "cross_device_reduce_1stage<half>(int, 2)", "gemm<half, 4>"] {
            assert_eq!(group_size(name), None, "{name}");
        }
    }

    #[test]
    fn a_mangled_name_is_judged_by_its_function() {
        let mangled = "_Z39paged_attention_ll4mi_QKV_mfma16_kernelIDF16bhLN4vllm18Fp8KVCacheDataTypeE1ELi16EEvPKT_";
        assert_eq!(category(&demangled(mangled)), Category::Attention);
    }

    #[test]
    fn vendors_and_argument_types_do_not_decide() {
        let cases = [
            (
                "void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<T>>>(P)",
                Category::Attention,
            ),
            ("void flashinfer::norm::RMSNormKernel<8u, __nv_bfloat16>(float*)", Category::Norm),
            ("void paged_attention_ll4mi_QKV_mfma16_kernel<0, (vllm::Fp8KVCacheDataType)0>(int)", Category::Attention),
            ("void cublasLt::splitKreduce_kernel<32, 16, int>(P)", Category::Gemm),
            ("void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, MeanOps>>(R)", Category::Glue),
            ("void at::native::vectorized_gather_kernel<16, long>(char*)", Category::Glue),
            ("triton_poi_fused_add_all_reduce_0", Category::Glue),
            ("dispatch", Category::Other),
            ("Kernel", Category::Other),
        ];
        for (name, expected) in cases {
            assert_eq!(category(name), expected, "{name}");
        }
    }
}

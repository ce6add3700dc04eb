//! Demangles and shortens kernel names, and spells them alike whichever profiler printed them.

use std::borrow::Cow;
use std::fmt::Write;

use cpp_demangle::{DemangleOptions, Symbol};

/// Launchers whose first template argument is the real kernel.
const WRAPPERS: [&str; 5] = ["device_kernel", "Kernel", "Kernel2", "kernel", "kentry"];
/// A name with fewer letters, such as `dispatch`, means little without its namespace.
const TELLING_LENGTH: usize = 12;

/// A mangled name can repeat its own parts, and so grow without bound.
const LONGEST_DEMANGLED: usize = 32_768;

/// Profilers leave a name mangled when their demangler does not know one of its types, as ROCm's does not know BF16.
pub fn demangled(name: &str) -> Cow<'_, str> {
    if !name.starts_with("_Z") {
        return name.into();
    }
    match demangle_whole(name.trim_end_matches(".kd")).or_else(|| mangled_function(name)) {
        Some(text) => text.into(),
        None => name.into(),
    }
}

struct BoundedText(String);

impl Write for BoundedText {
    fn write_str(&mut self, more: &str) -> std::fmt::Result {
        if self.0.len() + more.len() > LONGEST_DEMANGLED {
            return Err(std::fmt::Error);
        }
        self.0.write_str(more)
    }
}

fn demangle_whole(name: &str) -> Option<String> {
    let mut text = BoundedText(String::new());
    Symbol::new(name.as_bytes()).ok()?.structured_demangle(&mut text, &DemangleOptions::new()).ok()?;
    Some(text.0)
}

/// Reads only the function's name, whose parts are each a length and that many letters. The rest stays mangled, in
/// angle brackets, where it still tells one instance of a template from another.
fn mangled_function(name: &str) -> Option<String> {
    let mut rest = name.strip_prefix("_Z")?.trim_start_matches(['N', 'L']);
    let mut parts = Vec::new();
    while rest.starts_with(|letter: char| letter.is_ascii_digit()) && (parts.is_empty() || name.starts_with("_ZN")) {
        let (digits, text) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
        let (part, after) = text.split_at_checked(digits.parse().ok()?)?;
        parts.push(part);
        rest = after;
    }
    (!parts.is_empty()).then(|| format!("{}<{rest}>", parts.join("::")))
}

fn without_anonymous(name: &str) -> String {
    name.replace("(anonymous namespace)::", "").replace("<unnamed>::", "")
}

/// Splits off the qualified function name and what follows it. A return type may come first and may itself have
/// brackets (`std::enable_if<(8)>(0), void>::type f<T>(A)`), so the name is the last word outside all of them.
fn split(name: &str) -> (&str, &str) {
    let mut angles = 0u32;
    let mut parentheses = 0u32;
    // The word that is the name so far ends at its first angle bracket.
    let mut start = 0;
    let mut end = None;
    for (index, letter) in name.char_indices() {
        let is_outside_brackets = angles + parentheses == 0;
        match letter {
            '(' if is_outside_brackets => {
                end = end.or(Some(index));
                break;
            }
            '(' => parentheses += 1,
            ')' => parentheses = parentheses.saturating_sub(1),
            '<' if parentheses == 0 => {
                end = end.or(Some(index));
                angles += 1;
            }
            '>' if parentheses == 0 => angles = angles.saturating_sub(1),
            ' ' if is_outside_brackets && is_return_type(&name[start..index]) => {
                start = index + 1;
                end = None;
            }
            _ => {}
        }
    }
    let end = end.unwrap_or(name.len());
    (&name[start..end], &name[end..])
}

fn is_return_type(word: &str) -> bool {
    word == "void" || word.ends_with("::type") || word.ends_with('>')
}

/// The qualified name without return type or arguments; for a launcher, that of the kernel it wraps too.
pub fn function_name(name: &str) -> String {
    let name = without_anonymous(name);
    let (function, rest) = split(&name);
    if function.is_empty() {
        return name;
    }
    if WRAPPERS.contains(&last_part(function)) && rest.starts_with('<') {
        let mut arguments = rest.split(['<', '>', ',', '(']).map(str::trim);
        // CUTLASS puts guards such as `enable_sm90_or_later` around the kernel.
        if let Some(inner) = arguments.find(|argument| !argument.is_empty() && !argument.contains("enable_")) {
            return format!("{function}<{inner}>");
        }
    }
    function.into()
}

fn last_part(qualified: &str) -> &str {
    qualified.rsplit("::").next().unwrap_or(qualified)
}

/// What tells a kernel apart at a glance: its own name and, for PyTorch's generic kernels, the operation.
pub fn short_name(name: &str) -> String {
    let function = function_name(name);
    if let Some((outer, inner)) = function.split_once('<')
        && WRAPPERS.contains(&last_part(outer))
    {
        return last_part(inner.trim_end_matches('>')).into();
    }
    let short = last_part(&function);
    let is_generic = short.contains("elementwise_kernel") || short == "reduce_kernel";
    if is_generic && let Some(operation) = operation_in(name, short) {
        return format!("{short}<{operation}>");
    }
    if short.len() < TELLING_LENGTH { function } else { short.into() }
}

fn operation_in<'a>(name: &'a str, kernel: &str) -> Option<&'a str> {
    let generic = ["UnaryFunctor", "BinaryFunctor", "gpu_", "ReduceOp", "launch_"];
    let telling = ["Functor", "_kernel", "Ops", "_cuda"];
    name.split(|letter: char| !letter.is_alphanumeric() && letter != '_').find(|word| {
        *word != kernel
            && telling.iter().any(|part| word.contains(part))
            && !generic.iter().any(|part| word.contains(part))
    })
}

/// A key that is the same for one kernel in Nsight, which prints `(bool)1`, `(unsigned long)4096` and `T1`, and in
/// PyTorch, which prints `true`, `4096ul` and the types in full.
pub fn comparison_key(name: &str) -> String {
    let name = without_anonymous(name);
    let (function, rest) = split(&name);
    let mut key = String::from(function);
    let mut text = template_arguments(rest).replace("(bool)1", "true").replace("(bool)0", "false");
    for cast in ["int", "unsigned int", "long", "unsigned long", "short", "unsigned short", "unsigned char"] {
        text = text.replace(&format!("({cast})"), "");
    }
    // Lambdas and array types are spelled too differently to keep; the words that name a type or a value remain.
    let noise = ["void", "lambda", "operator", "const", "instance", "T1", "T2", "T3"];
    let text = without_parentheses(&text);
    for word in text.split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        let is_number = word.starts_with(|letter: char| letter.is_ascii_digit());
        if !word.is_empty() && !noise.contains(&word) {
            key.push(' ');
            key.push_str(if is_number { word.trim_end_matches(['u', 'l']) } else { word });
        }
    }
    key
}

fn template_arguments(rest: &str) -> &str {
    let mut depth = 0u32;
    for (index, letter) in rest.char_indices() {
        match letter {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            '(' if depth == 0 => return &rest[..index],
            _ => {}
        }
    }
    rest
}

fn without_parentheses(text: &str) -> String {
    let mut depth = 0u32;
    let mut outside = String::new();
    for letter in text.chars() {
        match letter {
            '(' | '{' | '[' => depth += 1,
            ')' | '}' | ']' if depth > 0 => depth -= 1,
            _ if depth == 0 => outside.push(letter),
            _ => {}
        }
    }
    outside
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_survive_return_types_and_wrappers() {
        let cases = [
            (
                "std::enable_if<(((8)>(0)))&&vllm::_typeConvert<half>::exists, void>::type \
                 vllm::fused_add_rms_norm_kernel<half, 8>(half*)",
                "fused_add_rms_norm_kernel",
            ),
            (
                "void (anonymous namespace)::all_reduce_two_shot_kernel<__nv_bfloat16, 4u, true>(X const*)",
                "all_reduce_two_shot_kernel",
            ),
            (
                "void cutlass::device_kernel<flash::enable_sm90_or_later<flash::FlashAttnFwdSm90<A, B>>>(T1::Params)",
                "FlashAttnFwdSm90",
            ),
            (
                "void at::native::vectorized_elementwise_kernel<(int)4, at::native::FillFunctor<int>, A>(int, T2)",
                "vectorized_elementwise_kernel<FillFunctor>",
            ),
            ("deep_ep::internode_ll::dispatch", "deep_ep::internode_ll::dispatch"),
            ("CUDA graph 7", "CUDA graph 7"),
            ("<b>", "<b>"),
        ];
        for (name, short) in cases {
            assert_eq!(short_name(name), short);
        }
    }

    #[test]
    fn mangled_names_are_read_in_whole_or_else_in_part() {
        assert_eq!(demangled("_ZN4vllm6kernelIfLi8EEEvPT_i"), "void vllm::kernel<float, 8>(float*, int)");
        let bf16 = "_ZN5aiter24add_rmsnorm_quant_kernelIDF16bDF16bLi256ELb1EEEvPT0_PT_PfS4_di";
        assert_eq!(function_name(&demangled(bf16)), "aiter::add_rmsnorm_quant_kernel");
        assert_ne!(demangled(bf16), demangled(&bf16.replace("256", "512")));
        assert_eq!(demangled("_ZN5aiter4normI?"), "aiter::norm<I?>");
        for name in ["_Z", "_Z99short", "_ZN1é", "_gumbel_sample_kernel"] {
            assert_eq!(demangled(name), name);
        }
    }

    #[test]
    fn profilers_agree_on_the_key_and_kernels_do_not() {
        let nsight = "void <unnamed>::store<(unsigned long)4096, (int)4, (bool)1, long>(T4 *, const P &)";
        let pytorch = "void (anonymous namespace)::store<4096ul, 4, true, long>(long*, P const&)";
        assert_eq!(comparison_key(nsight), comparison_key(pytorch));
        assert_ne!(comparison_key(pytorch), comparison_key(&pytorch.replace("true", "false")));
    }
}

//! Removes what identifies a person or a machine from text that came out of a trace.

use std::borrow::Cow;

use crate::knowledge::{kernel_signs, kernels, labels};

/// A path from one of these is no name of a request or a layer, even if it ends in no file.
const ROOTS: [&str; 22] = [
    "root",
    "mnt",
    "scratch",
    "data",
    "lustre",
    "tmp",
    "opt",
    "usr",
    "var",
    "workspace",
    "work",
    "gpfs",
    "nfs",
    "global",
    "srv",
    "media",
    "net",
    "afs",
    "fsx",
    "raid",
    "private",
    "project",
];

/// The folder after one of these is named after its user.
const HOMES: [&str; 3] = ["users", "people", "documents and settings"];

/// A path from one of these on says where code is, and nothing about whose machine it is on.
const PACKAGES: [&str; 6] = ["vllm", "sglang", "tensorrt_llm", "torch", "flashinfer", "transformers"];

/// Account and host names that identify nobody, and that occur in ordinary labels. Analyses go by many of these words.
const COMMON_NAMES: &str = "root user admin ubuntu localhost nvidia vllm sglang trtllm tensorrt_llm triton cuda nccl \
    torch aten python model worker engine executor scheduler server forward attention step draft prefill decode \
    decoding sample sampler sampling";

fn is_separator(letter: char) -> bool {
    letter == '/' || letter == '\\'
}

/// A file's name without its folders, or the host name that PyTorch puts in `HOST_PID.TIME.pt.trace.json`. vLLM's front
/// end writes `HOST_PID.async_llm.TIME.pt.trace.json`.
pub fn file_name(path: &str) -> String {
    let name = path.rsplit(is_separator).next().unwrap_or(path);
    without_host(name).unwrap_or_else(|| name.into())
}

fn without_host(name: &str) -> Option<String> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let (stem, _) = name.split_once(".pt.trace.json")?;
    let (worker, time) = stem.rsplit_once('.')?;
    let is_before_pid = |at: &usize| worker[at + 1..].split('.').next().is_some_and(is_number);
    let end_of_host = worker.rmatch_indices('_').map(|(at, _)| at).find(is_before_pid)?;
    if is_number(time) { Some(format!("host{}", &name[end_of_host..])) } else { None }
}

/// What is taken for a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Paths {
    /// In prose and source lines, anything that starts with a slash is a path.
    All,
    /// Ranges are also named `/v1/completions` or `/model/layers.0/MatMul`. So in names, a path must end like a file,
    /// or hold a folder that only file systems have.
    Evident,
}

/// Cuts each path down to its package-relative part, or else to its file name.
pub fn without_folders(text: &str, paths: Paths) -> Cow<'_, str> {
    if !text.contains(is_separator) {
        return text.into();
    }
    let text = join_user(&join_windows_user(text));
    let ends_word = |letter: char| letter.is_whitespace() || "\"'`=,;<>[]{}|(".contains(letter);
    let words = text.split_inclusive(ends_word).map(|piece| {
        let word = piece.strip_suffix(ends_word).unwrap_or(piece);
        shorten(word, paths).unwrap_or_else(|| word.into()) + &piece[word.len()..]
    });
    words.collect::<String>().into()
}

/// Windows account names hold spaces, which would end the path in the middle of the name.
fn join_windows_user(text: &str) -> String {
    if !text.contains(":\\") {
        return text.into();
    }
    let mut parts: Vec<String> = text.split('\\').map(str::to_owned).collect();
    let first_folder = if parts[0].ends_with(':') { 1 } else { 2 };
    let file = parts.len() - 1;
    for folder in parts.iter_mut().take(file).skip(first_folder) {
        *folder = folder.replace(' ', "_");
    }
    parts.join("\\")
}

/// So do those of macOS.
fn join_user(text: &str) -> String {
    const MOST_SPACES: usize = 3;
    let mut parts: Vec<String> = text.split('/').map(str::to_owned).collect();
    for folder in 1..parts.len().saturating_sub(1) {
        let is_one_name = !parts[folder].ends_with(' ') && parts[folder].matches(' ').count() <= MOST_SPACES;
        if is_home(&parts[folder - 1]) && is_one_name {
            parts[folder] = parts[folder].replace(' ', "_");
        }
    }
    parts.join("/")
}

/// Sites also have `home1`, `nethome` and the like.
fn is_home(folder: &str) -> bool {
    let folder = folder.to_lowercase();
    let plain = folder.trim_end_matches(|letter: char| letter.is_ascii_digit());
    !plain.contains(' ') && (plain.ends_with("home") || plain.ends_with("homes")) || HOMES.contains(&plain)
}

/// Whether it ends as `model.safetensors` and `libc.so.6` do, but not as `layers.0` or `nn.Linear`.
fn has_extension(file: &str) -> bool {
    let is_extension = |part: &str| part.starts_with(|letter: char| letter.is_ascii_lowercase());
    file.split('.').skip(1).any(is_extension)
        && !file.split('.').skip(1).any(|part| part.starts_with(char::is_uppercase))
}

/// What is left of a word that is a path, or `None` for any other word.
fn shorten(word: &str, paths: Paths) -> Option<String> {
    let parts: Vec<_> = word.split(is_separator).collect();
    let [first, second, ..] = parts[..] else { return None };
    let (file, folders) = parts.split_last()?;
    let home = folders.iter().rposition(|part| is_home(part));
    let is_absolute = first.is_empty() || first.starts_with('~') || first.ends_with(':');
    let is_source = [".py", ".so", ".cu", ".cpp"].iter().any(|ending| file.contains(ending));
    let is_evident =
        is_source || has_extension(file) || first.starts_with('~') || ROOTS.contains(&second) || word.contains(":\\");
    let is_path = home.is_some() || (is_absolute && (paths == Paths::All || is_evident));
    let is_lone_folder = file.is_empty() && folders.len() < 2;
    if !is_path || is_lone_folder {
        return None;
    }
    if let Some(site_packages) = folders.iter().rposition(|part| part.ends_with("-packages")) {
        return Some(parts[site_packages + 1..].join("/"));
    }
    // The root is never kept, and neither is anything up to the user's own folder.
    let private_parts = home.map_or(1, |home| home + 2);
    if is_source
        && let Some(package) = folders.iter().rposition(|part| PACKAGES.contains(part))
        && package >= private_parts
    {
        return Some(parts[package..].join("/"));
    }
    Some(if private_parts >= parts.len() { "~".into() } else { format!("…/{file}") })
}

/// Replaces the given user and host names wherever they stand as whole words.
pub fn without_identities<'a>(text: &'a str, identities: &[String]) -> Cow<'a, str> {
    let mut text = Cow::from(text);
    for name in identities.iter().filter(|name| is_telling(name)) {
        for start in whole_word_starts(&text, name).into_iter().rev() {
            text.to_mut().replace_range(start..start + name.len(), "[removed]");
        }
    }
    text
}

/// The same for the name of a range, which keeps what it says of a step and its phase.
pub fn label_without_identities(label: &str, identities: &[String]) -> String {
    let reading = |text: &str| labels::step(text).map(|step| step.batch);
    let mut text = label.to_owned();
    for name in identities.iter().filter(|name| label.contains(name.as_str())) {
        let cleaned = without_identities(&text, std::slice::from_ref(name));
        // A name that a step's label cannot do without is the engine's own word or number there.
        if reading(&cleaned) == reading(&text) {
            text = cleaned.into_owned();
        }
    }
    // Hosts are named for their role, as `decode-7` is.
    if text != label
        && let Some(phase) = labels::phase_word(label)
        && labels::phase_word(&text) != Some(phase)
    {
        text = format!("{text} ({phase})");
    }
    text
}

/// The same for a kernel's name, which keeps the words that say what the kernel does.
pub fn kernel_without_identities(kernel: &str, identities: &[String]) -> String {
    let reading = |text: &str| (kernels::category(text), kernels::operation(text), kernel_signs::signs(text));
    match without_identities(kernel, identities) {
        Cow::Owned(cleaned) if reading(&cleaned) == reading(kernel) => cleaned,
        _ => kernel.into(),
    }
}

fn is_telling(name: &str) -> bool {
    const SHORTEST_NAME: usize = 3;
    name.len() >= SHORTEST_NAME && !COMMON_NAMES.split(' ').any(|common| common.eq_ignore_ascii_case(name))
}

fn whole_word_starts(text: &str, word: &str) -> Vec<usize> {
    let stands_alone = |start: &usize| {
        !text[..*start].ends_with(char::is_alphanumeric)
            && !text[start + word.len()..].starts_with(char::is_alphanumeric)
    };
    text.match_indices(word).map(|(start, _)| start).filter(stands_alone).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_lose_their_owners() {
        let cases = [
            ("/home/ada/env/lib/python3.7/site-packages/torch/nn/module.py(9): call", "torch/nn/module.py(9): call"),
            ("/cluster/lab/ada/src/vllm/vllm/v1/engine.py(3): step", "vllm/v1/engine.py(3): step"),
            ("/cluster/ada/train.py(12): main", "…/train.py(12): main"),
            ("home/ada/train.py(12): main", "…/train.py(12): main"),
            (r"load C:\Users\Ada Byron\w.bin", "load …/w.bin"),
            ("cwd=/Users/ada", "cwd=~"),
            ("load /Users/Ada Byron/models/w.bin", "load …/w.bin"),
            ("load /home2/07/ada/weights", "load …/weights"),
            ("load /u/ada/w.bin and ~ada/weights", "load …/w.bin and …/weights"),
            ("load(/scratch/ada/w.bin)", "load(…/w.bin)"),
        ];
        for (text, expected) in cases {
            assert_eq!(without_folders(text, Paths::Evident), expected);
        }
        assert_eq!(
            without_folders("see /eagle/ada/out.log and IP/backtrace", Paths::All),
            "see …/out.log and IP/backtrace"
        );
    }

    #[test]
    fn names_that_only_look_like_paths_stay() {
        for text in ["/v1/completions", "/model/layers.0/MatMul", "python/sglang/srt/x.py(1): f", "a / b", "</script>"]
        {
            assert_eq!(without_folders(text, Paths::Evident), text);
        }
    }

    #[test]
    fn a_label_keeps_its_meaning_without_a_name() {
        let clean = |label, name: &str| label_without_identities(label, &[name.into()]);
        assert_eq!(clean("decode", "decode"), "decode");
        assert_eq!(clean("run on decode-7", "decode-7"), "run on [removed] (decode)");
        assert_eq!(clean("step[DECODE bs=1000]", "1000"), "step[DECODE bs=1000]");
        assert_eq!(clean("step[DECODE bs=8 on=gpu7]", "gpu7"), "step[DECODE bs=8 on=[removed]]");
    }

    #[test]
    fn host_and_user_names_go() {
        assert_eq!(
            file_name("logs/gpu-node7_4242.1700000000.pt.trace.json.gz"),
            "host_4242.1700000000.pt.trace.json.gz"
        );
        assert_eq!(file_name("n7.lab_42.async_llm.1700.pt.trace.json"), "host_42.async_llm.1700.pt.trace.json");
        assert_eq!(kernel_without_identities("scan_north7", &["north7".into()]), "scan_[removed]");
        assert_eq!(kernel_without_identities("my_gemm", &["gemm".into()]), "my_gemm");
        assert_eq!(
            without_identities("ada on adapter, root", &["ada".into(), "root".into()]),
            "[removed] on adapter, root"
        );
    }
}

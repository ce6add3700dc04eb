//! Kernels that do their work in a way that the GPU is bad at. Of several such flaws, the costliest is the finding.

use crate::findings::fallbacks::Fallback;
use crate::findings::input::RuleInput;
use crate::findings::rule::{Draft, Nature, Rule};
use crate::findings::savings::{Sampled, Savings};
use crate::knowledge::advice::Fact;
use crate::knowledge::ceilings::Ceilings;
use crate::knowledge::gemm_names::Operands;
use crate::replay::Share;
use crate::report::layers::LayerRole;
use crate::report::roofline::{RooflinePoint, Subject};
use crate::structure::layers::PassKernel;
use crate::text::{count, counted, duration, percent, quoted};
use crate::trace::{Category, Ns};

pub const RULE: Rule = Rule {
    id: "slow-kernel",
    nature: Nature::Loss,
    takes_from: &["hot-kernel", "fusion"],
    find,
    facts: &[FP32, UNALIGNED, IN_HEAD, IN_LAYER, OLDER, FEW_BLOCKS, BELOW_SIBLINGS],
};

const FP32: Fact = Fact("fp32");
const UNALIGNED: Fact = Fact("unaligned");
const IN_HEAD: Fact = Fact("in_head");
const IN_LAYER: Fact = Fact("in_layer");
const OLDER: Fact = Fact("older_generation");
const FEW_BLOCKS: Fact = Fact("few_blocks");
const BELOW_SIBLINGS: Fact = Fact("below_siblings");

/// In a model of 16 bits, attention gets the flash kernels, and other kernels move half the bytes.
const ATTENTION_IN_16_BITS: Share = Share { least: 0.1, likely: 0.2, most: 0.5 };
const REST_IN_16_BITS: Share = Share { least: 0.5, likely: 0.7, most: 1.0 };
/// A GEMM that gains no more than this from BF16 is bound by memory, and tensor cores would not help it.
const HALF_THE_BYTES: f64 = 2.1;
/// Memory can be kept busy by a part of the SMs, so only a grid below this share of them is too small.
const FEW_SMS: f64 = 0.25;
/// A shorter kernel has too little work to spread, or to be judged by its rate.
const SHORTEST: Ns = Ns::from_us(20);
/// A GEMM is far below like work if it takes this many times as long.
const FAR_BELOW: f64 = 2.0;
/// A second flaw is mentioned from this share of kernel time.
const MENTIONED_SHARE: f64 = 0.02;

struct Flaw {
    savings: Savings,
    title: String,
    premise: &'static str,
    evidence: Vec<String>,
    facts: Vec<Fact>,
}

fn find(input: &RuleInput) -> Option<Draft> {
    let ceilings = input.ceilings();
    let finders = [fp32, unaligned, older_generation, few_blocks, below_siblings];
    let mut flaws: Vec<_> = finders.into_iter().filter_map(|finder| finder(input, &ceilings)).collect();
    flaws.sort_by(|a, b| a.savings.saved_share().total_cmp(&b.savings.saved_share()));
    let Flaw { savings, title, premise, mut evidence, facts } = flaws.pop()?;
    let main = savings.main_kernel()?.name;
    let is_another = |flaw: &&Flaw| flaw.savings.main_kernel().is_some_and(|kernel| kernel.name != main);
    for flaw in flaws.iter().rev().filter(is_another).filter(|flaw| flaw.savings.saved_share() >= MENTIONED_SHARE) {
        let share = percent(100.0 * flaw.savings.saved_share());
        evidence.push(format!("Another {share} of kernel time is to be won: {}.", flaw.title));
    }
    Some(Draft {
        title,
        lost: savings.lost(input),
        fix: Some(savings.fix(premise)),
        place: savings.place(),
        evidence,
        facts,
        ..Draft::default()
    })
}

fn savings_of(fallback: Fallback, input: &RuleInput, ceilings: &Ceilings) -> Savings {
    Savings::of(input, |sampled| share_after(fallback, sampled, ceilings))
}

fn share_after(fallback: Fallback, sampled: &Sampled, ceilings: &Ceilings) -> Option<Share> {
    if Fallback::of(sampled, ceilings.generation?)? == fallback {
        fallback.share_after(sampled, ceilings)
    } else {
        None
    }
}

/// "The head's GEMM", or the kernel's name where its role is not known.
fn subject(input: &RuleInput, kernel: &PassKernel) -> String {
    if kernel.role.has_weights() { format!("The {} GEMM", kernel.role.title()) } else { input.quoted_name(kernel) }
}

fn speed_up(savings: &Savings) -> String {
    let factor = savings.speed_up();
    format!("about {factor:.*} times as fast", usize::from(factor < 10.0))
}

fn fp32(input: &RuleInput, ceilings: &Ceilings) -> Option<Flaw> {
    let gemms = savings_of(Fallback::Fp32, input, ceilings);
    let kernel = gemms.main_kernel()?;
    let tera = |rate: f64| count((rate / 1e12).round() as u64);
    let is_thin = gemms.speed_up() <= HALF_THE_BYTES;
    let evidence = vec![
        format!("FP32 GEMMs such as {} take {}.", input.quoted_name(&kernel), gemms.extent()),
        format!(
            "This GPU does {} TFLOP/s in FP32, and {} in BF16 on its tensor cores. At these sizes, the GEMMs \
             would be {}.",
            tera(ceilings.peak(Operands::Fp32)?.0),
            tera(ceilings.tensor?.0),
            speed_up(&gemms)
        ),
    ];
    let title = if is_thin {
        "GEMMs read FP32 values, twice the bytes of BF16"
    } else {
        "GEMMs run in FP32, without the tensor cores"
    };
    let all_gemms = Savings::of(input, |sampled| sampled.kernel.is_gemm().then_some(Share::exactly(0.0)));
    let is_whole_model = 2.0 * gemms.changed_share() > all_gemms.changed_share();
    let savings = Savings::of(input, |sampled| match sampled.kernel.category {
        Category::Gemm | Category::Moe => share_after(Fallback::Fp32, sampled, ceilings),
        Category::Attention if is_whole_model => Some(sampled.beyond_start(ATTENTION_IN_16_BITS)),
        Category::Collective => None,
        _ => is_whole_model.then(|| sampled.beyond_start(REST_IN_16_BITS)),
    });
    Some(Flaw { savings, title: title.into(), premise: "In BF16", evidence, facts: vec![FP32] })
}

fn unaligned(input: &RuleInput, ceilings: &Ceilings) -> Option<Flaw> {
    let savings = savings_of(Fallback::Unaligned, input, ceilings);
    let kernel = savings.main_kernel()?;
    let values = input.structure.samples.gemms.get(&kernel.name)?.alignment?;
    let evidence = vec![
        format!("Unaligned GEMMs such as {} take {}.", input.quoted_name(&kernel), savings.extent()),
        format!(
            "It loads {} at a time, where the fast kernels load 8. A library falls back to it when a size is no \
             multiple of 8. An aligned kernel would be {}.",
            counted(values.into(), "value"),
            speed_up(&savings)
        ),
    ];
    let title = format!("{} falls back to a slow kernel for unaligned sizes", subject(input, &kernel));
    let place = if kernel.role == LayerRole::Head { IN_HEAD } else { IN_LAYER };
    Some(Flaw { savings, title, premise: "With aligned sizes", evidence, facts: vec![UNALIGNED, place] })
}

fn older_generation(input: &RuleInput, ceilings: &Ceilings) -> Option<Flaw> {
    let savings = savings_of(Fallback::OlderGeneration, input, ceilings);
    let kernel = savings.main_kernel()?;
    let written_for = input.structure.samples.gemms.get(&kernel.name)?.generation?;
    let evidence = vec![
        format!("GEMMs such as {} take {}.", input.quoted_name(&kernel), savings.extent()),
        format!(
            "It was written for compute capability {}.{}, and lacks the instructions that this GPU needs for its peak. \
             A current kernel would be {}.",
            written_for / 10,
            written_for % 10,
            speed_up(&savings)
        ),
    ];
    let title = format!("{} runs in a kernel for an older GPU", subject(input, &kernel));
    Some(Flaw { savings, title, premise: "With this GPU's own kernels", evidence, facts: vec![OLDER] })
}

fn few_blocks(input: &RuleInput, ceilings: &Ceilings) -> Option<Flaw> {
    let sms = ceilings.sm_count?;
    let savings = Savings::of(input, |sampled| {
        let used = sampled.shape?.grid.count() as f64 / f64::from(sms);
        // A kernel of another kind may be small on purpose, such as one that waits for a flag.
        let has_work = matches!(
            sampled.kernel.role.category(),
            Category::Gemm | Category::Attention | Category::Moe | Category::Norm | Category::Glue
        );
        let is_flawed = has_work && used <= FEW_SMS && sampled.kernel.time >= SHORTEST && runs_alone(sampled);
        is_flawed.then(|| sampled.beyond_start(Share { least: used, likely: used.sqrt(), most: 0.8 }))
    });
    let kernel = savings.main_kernel()?;
    let blocks = input.trace.launch_shape(input.trace.work(kernel.id))?.grid.count();
    let evidence = vec![
        format!("Kernels with too few blocks, such as {}, take {}.", input.quoted_name(&kernel), savings.extent()),
        "A block runs on one SM, and no other kernel uses the rest meanwhile.".into(),
    ];
    let title = format!("{} has {} for a GPU of {sms} SMs", subject(input, &kernel), counted(blocks, "block"));
    Some(Flaw { savings, title, premise: "Spread over the whole GPU", evidence, facts: vec![FEW_BLOCKS] })
}

fn runs_alone(sampled: &Sampled) -> bool {
    let span = sampled.kernel.span;
    let neighbours = [sampled.index.checked_sub(1), Some(sampled.index + 1)];
    let neighbours = neighbours.into_iter().flatten().filter_map(|index| sampled.pass.kernels.get(index));
    let shared: Ns = neighbours.map(|other| other.span.clip(span).duration()).sum();
    shared.share_of(span.duration()) < 0.5
}

fn below_siblings(input: &RuleInput, _: &Ceilings) -> Option<Flaw> {
    let roofline = input.analysis.roofline.get()?;
    let is_far_below = |point: &&RooflinePoint| {
        point.category == Category::Gemm && point.time_ns >= SHORTEST.max(point.best_ns.scaled(FAR_BELOW))
    };
    let point = roofline.roles.iter().find(is_far_below).or_else(|| roofline.operators.iter().find(is_far_below))?;
    let best = point.best_ns.share_of(point.time_ns);
    let names = input.work_names(|name| point.kernel == name);
    let savings = Savings::of(input, |sampled| {
        let is_it = match point.subject {
            Subject::Role { role, phase } => sampled.kernel.role == role && sampled.phase == phase,
            // One kernel serves many shapes, and their times tell them apart.
            Subject::Operator { .. } => (0.7..1.3).contains(&sampled.kernel.time.share_of(point.time_ns)),
        };
        (is_it && names.contains(&sampled.kernel.name)).then_some(Share {
            least: best,
            likely: best.sqrt(),
            most: 0.85,
        })
    });
    let kernel = savings.main_kernel()?;
    let subject = match &point.subject {
        Subject::Role { role, .. } => format!("The {} GEMM", role.title()),
        Subject::Operator { name, shapes } => format!("{} on {}", quoted(name), quoted(shapes)),
    };
    let evidence = vec![format!(
        "It runs as {} for {}, at {} of the GPU's limit. At the rate of the best like work in this trace, it \
         would take {}.",
        input.quoted_name(&kernel),
        duration(point.time_ns),
        percent(100.0 * point.efficiency()),
        duration(point.best_ns)
    )];
    let title = format!("{subject} runs far below the rate of like work");
    Some(Flaw { savings, title, premise: "With a better kernel", evidence, facts: vec![BELOW_SIBLINGS] })
}

#[cfg(test)]
mod tests {
    use crate::testing::decoder::{Decoder, Kernel, Slot};

    const SGEMM: &str = "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize128x128x8_stage3_ffma_aligna4";
    const ALIGN_1: &str = "cutlass::Kernel2<cutlass_75_tensorop_bf16_s1688gemm_bf16_128x128_tn_align1>(Params)";
    const AMPERE: &str = "ampere_bf16_s16816gemm_bf16_256x128_ldg8_f2f_stages_64x3_tn";

    fn with_head(tokens: u32, head: Kernel) -> Decoder {
        Decoder { tokens, ..Decoder::default() }.with(Slot::Head, [head])
    }

    // An H200's FP32 peak is a sixteenth of its tensor cores'. The likely shares of the two peaks are 0.8 and 0.78.
    #[test]
    fn a_large_fp32_gemm_gains_the_ratio_of_the_peaks() {
        let decoder = with_head(4096, Kernel::new(SGEMM, 300));
        let saved = decoder.saved_us("slow-kernel", "without the tensor cores");
        assert!((saved - 297.0 * (1.0 - 0.8 / 16.0 / 0.78)).abs() < 0.1, "{saved}");
    }

    #[test]
    fn a_thin_fp32_gemm_gains_only_half_of_its_bytes() {
        let saved = with_head(1, Kernel::new(SGEMM, 303)).saved_us("slow-kernel", "twice the bytes");
        assert!((saved - 150.0).abs() < 0.1, "{saved}");
    }

    // It does 450 FLOPs for each SM and cycle, where an aligned kernel does 78% of 4,096.
    #[test]
    fn an_unaligned_head_is_told_to_pad_its_vocabulary() {
        let decoder = with_head(4096, Kernel::new(ALIGN_1, 4003));
        let saved = decoder.saved_us("slow-kernel", "The head GEMM falls back");
        assert!((saved - 4000.0 * (1.0 - 450.0 / (0.78 * 4096.0))).abs() < 0.1, "{saved}");
        assert!(decoder.report().findings[0].recommendation[0].contains("vocabulary"));
    }

    #[test]
    fn an_older_kernel_is_a_fault_only_where_arithmetic_bounds_it() {
        let saved = with_head(4096, Kernel::new(AMPERE, 1003)).saved_us("slow-kernel", "older GPU");
        assert!((saved - 1000.0 * (1.0 - 2000.0 / (0.78 * 4096.0))).abs() < 0.1, "{saved}");
        assert!(!with_head(8, Kernel::new(AMPERE, 1003)).report().finding_ids().contains(&"slow-kernel"));
    }

    // 33 blocks use a quarter of 132 SMs. The likely share lies between that and no gain: its root, a half.
    #[test]
    fn a_long_kernel_with_few_blocks_could_use_more_sms() {
        let with_blocks = |blocks| Decoder::default().with(Slot::Head, [Kernel::new("nvjet_tst_", 203).blocks(blocks)]);
        assert!((with_blocks(33).saved_us("slow-kernel", "33 blocks for a GPU of 132 SMs") - 100.0).abs() < 0.1);
        assert!(!with_blocks(66).report().finding_ids().contains(&"slow-kernel"));
    }

    #[test]
    fn a_gemm_far_below_its_siblings_is_named_by_its_role() {
        let report = Decoder::qwen3_8b().with(Slot::Down, [Kernel::new("nvjet_tst_odd", 120)]).report();
        assert_eq!(report.findings[0].title, "The down GEMM runs far below the rate of like work");
        assert!(!Decoder::qwen3_8b().report().finding_ids().contains(&"slow-kernel"));
    }
}

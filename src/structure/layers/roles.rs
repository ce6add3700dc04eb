//! Names the roles of a step's kernels from their order alone, so that it works inside CUDA graphs too.
//!
//! One GEMM kernel serves many roles, so its name says nothing. A transformer's order does:
//!
//! ```text
//! norm  qkv  ATTENTION  output | norm  gate_up  activation  down | norm  qkv  ATTENTION  …  | norm  head  sampling
//! ```
//!
//! 1. Attention is found first: a fused kernel, or two GEMMs around a softmax.
//! 2. What lies between two attentions is cut into blocks at norms and collectives.
//! 3. The first block is the output projection. A block with an activation between GEMMs is a feed-forward layer, and
//!    one with expert kernels is an expert layer. The blocks after the last of those are the next layer's qkv.
//! 4. A layer runs from its qkv to the next qkv that follows a feed-forward or expert layer, or to the head.
//!
//! A GEMM that fits nowhere keeps its category as its role.

use std::ops::Range;

use super::pass::PassKernel;
use crate::knowledge::kernel_signs::Sign;
use crate::report::layers::LayerRole;
use crate::trace::Category;

/// Gives the number of layers in the longest pass through the model.
pub fn assign(kernels: &mut [PassKernel]) -> u32 {
    // A backward pass has the same kinds of kernel in other places.
    let forward = kernels.iter().position(|kernel| kernel.signs[Sign::Backward]).unwrap_or(kernels.len());
    let kernels = &mut kernels[..forward];
    let mut attentions = fused_attentions(kernels);
    if attentions.len() < 2 {
        attentions = unfused_attentions(kernels);
    }
    let [.., second_last, last] = &attentions[..] else { return 0 };
    if let Some(block) = blocks(kernels, 0..attentions[0].start).pop() {
        name_gemms(&mut kernels[block], LayerRole::Qkv);
    }
    for pair in attentions.windows(2) {
        name_after_attention(kernels, pair[0].end..pair[1].start, LayerRole::Qkv);
    }
    name_after_attention(kernels, last.end..forward, LayerRole::Head);
    name_like_the_layer_before(kernels, second_last.end..last.start, last.end..forward);
    for attention in &attentions {
        kernels[attention.clone()].iter_mut().for_each(|kernel| kernel.role = LayerRole::Attention);
    }
    name_helpers(kernels);
    name_sampling(kernels);
    number_layers(kernels)
}

/// Each run of attention kernels that follows a GEMM. Those before any GEMM only prepare the step.
fn fused_attentions(kernels: &[PassKernel]) -> Vec<Range<usize>> {
    let mut attentions: Vec<Range<usize>> = Vec::new();
    let mut follows_gemm = false;
    for (index, kernel) in kernels.iter().enumerate() {
        if kernel.is_gemm() {
            follows_gemm = true;
        } else if kernel.category == Category::Attention && !kernel.signs[Sign::Softmax] {
            match attentions.last_mut() {
                _ if follows_gemm => attentions.push(index..index + 1),
                Some(attention) => attention.end = index + 1,
                None => {}
            }
            follows_gemm = false;
        }
    }
    attentions
}

/// Two GEMMs with a softmax between them. A router or a sampler has a softmax too, but goes on to pick the largest.
fn unfused_attentions(kernels: &[PassKernel]) -> Vec<Range<usize>> {
    let gemms = gemms_in(kernels, 0..kernels.len());
    let is_foreign = |kernel: &PassKernel| {
        ends_block(kernel)
            || kernel.category == Category::Moe
            || kernel.signs[Sign::Routing]
            || kernel.signs[Sign::Sort]
    };
    let mut attentions: Vec<Range<usize>> = Vec::new();
    for pair in gemms.windows(2) {
        let between = &kernels[pair[0] + 1..pair[1]];
        let is_apart = attentions.last().is_none_or(|last| last.end <= pair[0]);
        if is_apart && between.iter().any(|kernel| kernel.signs[Sign::Softmax]) && !between.iter().any(is_foreign) {
            attentions.push(pair[0]..pair[1] + 1);
        }
    }
    attentions
}

fn gemms_in(kernels: &[PassKernel], range: Range<usize>) -> Vec<usize> {
    range.filter(|index| kernels[*index].is_gemm()).collect()
}

fn ends_block(kernel: &PassKernel) -> bool {
    matches!(kernel.category, Category::Norm | Category::Collective) || kernel.is_light_with(Sign::Norm)
}

fn is_expert_matmul(kernel: &PassKernel) -> bool {
    kernel.category == Category::Moe && kernel.signs[Sign::ExpertMatmul] && !kernel.signs[Sign::Routing]
}

/// The stretches between norms and collectives that multiply something.
fn blocks(kernels: &[PassKernel], range: Range<usize>) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut start = range.start;
    for run in kernels[range].split(ends_block) {
        if run.iter().any(|kernel| kernel.is_gemm() || is_expert_matmul(kernel)) {
            blocks.push(start..start + run.len());
        }
        start += run.len() + 1;
    }
    blocks
}

fn name_gemms(kernels: &mut [PassKernel], role: LayerRole) {
    kernels.iter_mut().filter(|kernel| kernel.is_gemm()).for_each(|kernel| kernel.role = role);
}

/// `next` is the role of the GEMMs that end the stretch.
fn name_after_attention(kernels: &mut [PassKernel], range: Range<usize>, next: LayerRole) {
    let blocks = blocks(kernels, range);
    let Some((output, rest)) = blocks.split_first() else { return };
    if holds_feed_forward(&kernels[output.clone()]) || kernels[output.clone()].iter().any(is_expert_matmul) {
        // No norm was recognised, so nothing tells where one projection ends and the next begins.
        return;
    }
    name_gemms(&mut kernels[output.clone()], LayerRole::Output);
    let mut after_layer = 0;
    for (position, block) in rest.iter().enumerate() {
        let block = &mut kernels[block.clone()];
        // Some libraries fuse the activation into a GEMM, and then only the block's place gives it away.
        let is_in_place =
            position == 0 && rest.len() == 2 && block.iter().filter(|kernel| kernel.is_gemm()).count() > 1;
        if block.iter().any(|kernel| kernel.category == Category::Moe && !kernel.is_light_with(Sign::Norm)) {
            name_experts(block);
        } else if holds_feed_forward(block) || is_in_place {
            name_feed_forward(block);
        } else {
            continue;
        }
        after_layer = position + 1;
    }
    // After an attention with no feed-forward layer comes another attention, but never the head.
    if next == LayerRole::Head && after_layer == 0 {
        return;
    }
    for block in &rest[after_layer..] {
        name_closing_block(&mut kernels[block.clone()], next);
    }
}

/// With no norm before the head, the last feed-forward layer and the head are one block.
fn name_like_the_layer_before(kernels: &mut [PassKernel], before: Range<usize>, last: Range<usize>) {
    let roles = gemms_in(kernels, before).into_iter().map(|index| kernels[index].role);
    let mut roles: Vec<_> = roles.take_while(|role| *role != LayerRole::Qkv).collect();
    let gemms = gemms_in(kernels, last);
    if roles.last() == Some(&LayerRole::Down) && gemms.len() == roles.len() + 1 {
        roles.push(LayerRole::Head);
        for (index, role) in gemms.into_iter().zip(roles) {
            kernels[index].role = role;
        }
    }
}

/// A step with several passes has heads in its middle, which the sampling after them gives away.
fn name_closing_block(block: &mut [PassKernel], next: LayerRole) {
    let sampling = block.iter().position(|kernel| kernel.category == Category::Sampling);
    let (before, after) = block.split_at_mut(sampling.unwrap_or(0));
    name_gemms(before, LayerRole::Head);
    if next == LayerRole::Qkv || sampling.is_none() {
        name_gemms(after, next);
    }
}

fn holds_feed_forward(block: &[PassKernel]) -> bool {
    let activates =
        |kernel: &PassKernel| kernel.category == Category::Activation || kernel.is_light_with(Sign::Activation);
    let mut rest = block.iter();
    rest.any(PassKernel::is_gemm) && rest.any(activates) && rest.any(PassKernel::is_gemm)
}

/// A gate and an up projection may be one GEMM or two. With more GEMMs than that, this is something else.
fn name_feed_forward(block: &mut [PassKernel]) {
    if let [up @ .., down] = &gemms_in(block, 0..block.len())[..]
        && up.len() <= 2
    {
        for index in up {
            block[*index].role = LayerRole::GateUp;
        }
        block[*down].role = LayerRole::Down;
    }
}

/// Shared experts put more GEMMs beside the router's, and then none of them can be told apart.
fn name_experts(block: &mut [PassKernel]) {
    if let [router] = gemms_in(block, 0..block.len())[..]
        && !block[..router].iter().any(is_expert_matmul)
    {
        block[router].role = LayerRole::Router;
    }
    for kernel in block.iter_mut().filter(|kernel| kernel.category == Category::Moe) {
        if kernel.signs[Sign::Routing] {
            kernel.role = LayerRole::Router;
        } else if kernel.signs[Sign::ExpertMatmul] {
            kernel.role = LayerRole::Experts;
        }
    }
}

fn name_helpers(kernels: &mut [PassKernel]) {
    let mut last_gemm = LayerRole::Plain(Category::Gemm);
    for kernel in kernels.iter_mut().filter(|kernel| kernel.category == Category::Gemm) {
        if kernel.signs[Sign::Helper] {
            kernel.role = last_gemm;
        }
        last_gemm = kernel.role;
    }
}

/// Samplers are made of general kernels. All that runs from the last GEMM to the last known sampling kernel is theirs.
fn name_sampling(kernels: &mut [PassKernel]) {
    let Some(last_gemm) = kernels.iter().rposition(|kernel| kernel.role.has_weights()) else { return };
    let has_head = kernels[last_gemm].role == LayerRole::Head;
    let tail = &mut kernels[last_gemm + 1..];
    let samples = |kernel: &PassKernel| kernel.category == Category::Sampling || kernel.signs[Sign::Sort];
    let (Some(first), Some(last)) = (tail.iter().position(samples), tail.iter().rposition(samples)) else { return };
    let start = if has_head { 0 } else { first };
    for kernel in tail[start..=last].iter_mut().filter(|kernel| kernel.category != Category::Collective) {
        kernel.role = LayerRole::SAMPLING;
    }
}

fn number_layers(kernels: &mut [PassKernel]) -> u32 {
    let mut layer = None;
    let mut begun = 0;
    let mut begun_before_pass = 0;
    let mut longest_pass = 0;
    let mut is_complete = true;
    for kernel in kernels {
        let is_between_passes =
            matches!(kernel.role, LayerRole::Head | LayerRole::SAMPLING) || kernel.signs[Sign::Embedding];
        match kernel.role {
            LayerRole::Qkv if is_complete => {
                layer = Some(begun);
                begun += 1;
                is_complete = false;
            }
            LayerRole::Down | LayerRole::Experts => {
                is_complete = true;
                longest_pass = longest_pass.max(begun - begun_before_pass);
            }
            _ if is_between_passes && is_complete => {
                layer = None;
                begun_before_pass = begun;
            }
            _ => {}
        }
        kernel.layer = layer;
    }
    if longest_pass > 1 { longest_pass } else { 0 }
}

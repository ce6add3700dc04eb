//! The operators of the layers that have a mixture of experts.

use super::forward_pass::{FeedForwardNames, ForwardPass};
use super::links::Exchange;
use super::operator::Operator;
use super::pricing::ACTIVATION_SIZE;
use crate::knowledge::models::{Matrix, Moe};
use crate::knowledge::precision::NumberFormat;
use crate::knowledge::units::Flops;
use crate::plan::constants::Constant;
use crate::trace::Category;

const SHARED_EXPERT: FeedForwardNames = FeedForwardNames {
    up: "Shared expert, gate and up",
    activation: "Shared expert, activation",
    down: "Shared expert, down",
};

/// What one group of experts works on in a step.
#[derive(Clone, Copy)]
struct GroupLoad {
    /// There is a row for each token and each of the group's experts that the token is routed to.
    rows: f64,
    experts_touched: f64,
}

/// The experts that at least one of `tokens` is routed to, when routing is even.
fn experts_touched(moe: Moe, tokens: f64) -> f64 {
    let experts = f64::from(moe.experts);
    let active = f64::from(moe.active);
    experts * (1.0 - (1.0 - active / experts).powf(tokens.max(1.0)))
}

impl<S: FnMut(Operator)> ForwardPass<'_, S> {
    pub fn experts(&mut self, moe: Moe) {
        let Self { model, layout, pricer, batch, .. } = *self;
        let layers = f64::from(moe.layers);
        let hidden = f64::from(model.hidden);
        let groups = f64::from(layout.ep);
        // The experts see the tokens of all attention groups.
        let all_tokens = batch.tokens_of_all_groups.unwrap_or(batch.tokens() * f64::from(layout.dp));
        let load = GroupLoad {
            rows: all_tokens * f64::from(moe.active) / groups,
            experts_touched: experts_touched(moe, all_tokens) / groups,
        };

        let router = Matrix::new(hidden, moe.experts);
        self.per_layer(layers, pricer.matmul("Router", batch.tokens(), router, NumberFormat::Bf16));
        self.per_layer(layers, pricer.elementwise("Expert choice", Category::Moe, all_tokens * router.outputs));
        if let Some(latent) = moe.latent {
            self.linear(2.0 * layers, "Experts' latent projections", Matrix::new(hidden, latent));
        }
        let matrices = model.expert(moe, layout.expert_tp());
        let routed_values = load.rows * matrices.up.inputs;
        self.per_layer(2.0 * layers, pricer.elementwise("Expert sort and sum", Category::Moe, routed_values));
        self.per_layer(layers, self.expert_matmul("Experts, gate and up", matrices.up, load));
        self.per_layer(layers, self.expert_matmul("Experts, down", matrices.down, load));
        self.feed_forward(moe.layers, moe.shared_ffn, &SHARED_EXPERT);
        if layout.dp == 1 {
            self.all_reduce(layers, "All-reduce after the experts");
        } else {
            self.per_layer(2.0 * layers, self.token_exchange(moe, all_tokens));
        }
    }

    /// Padding and imbalance lengthen the operator's time, but are not part of its arithmetic or its floor.
    fn expert_matmul(&self, name: &'static str, matrix: Matrix, load: GroupLoad) -> Operator {
        let constants = self.pricer.constants;
        let format = self.precision.weights;
        let bytes = format.size() * load.experts_touched * matrix.size()
            + ACTIVATION_SIZE * load.rows * (matrix.inputs + matrix.outputs);
        let price =
            |rows: f64| self.pricer.kernel(name, Category::Moe, format, Flops(2.0 * rows * matrix.size()), bytes);
        let padded = price(load.rows + load.experts_touched * constants[Constant::ExpertPadding]);
        // The step waits for the busiest group of experts.
        let imbalance = 1.0 + constants[Constant::ExpertImbalance] * f64::from(self.layout.ep).log2();
        Operator { time: padded.time * imbalance, bound: padded.bound, ..price(load.rows) }
    }

    /// Takes the tokens from their attention groups to the experts, or back.
    fn token_exchange(&self, moe: Moe, all_tokens: f64) -> Operator {
        let ranks = self.layout.stage_gpus();
        let token_size = ACTIVATION_SIZE * f64::from(moe.latent.unwrap_or(self.model.hidden));
        if self.layout.ep != ranks {
            let size = token_size * all_tokens;
            return self.pricer.collective("Expert gather and scatter", Exchange::AllGather, ranks, size);
        }
        // A token goes to a GPU once, however many of its experts are there.
        let groups = f64::from(ranks);
        let copies = groups * (1.0 - (1.0 - 1.0 / groups).powf(f64::from(moe.active)));
        let size = token_size * copies * self.batch.tokens() / f64::from(self.layout.tp);
        self.pricer.collective("Expert dispatch and combine", Exchange::AllToAll, ranks, size)
    }
}

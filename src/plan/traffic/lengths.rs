//! The lengths of prompts or outputs, when only their bounds and their mean are known.
//!
//! The distribution that assumes least beyond those three is an exponential one, cut off at both bounds. It is uniform
//! where the mean lies midway between them.

/// A steeper slope than this would overflow, and puts all but a trace of the lengths at one bound.
const STEEPEST_DECAY: f64 = 1e7;
/// Below this, the formulas lose their digits and the distribution is as good as uniform.
const FLATTEST_DECAY: f64 = 1e-4;
const BISECTIONS: u32 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LengthBounds {
    pub least: f64,
    pub most: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct LengthSpread {
    /// The bound that the mean is nearer to, and the other.
    near: f64,
    far: f64,
    /// The density falls by a factor of e to this power from the near bound to the far one.
    decay: f64,
}

/// How far along from the near bound the mean lies.
fn mean_position(decay: f64) -> f64 {
    1.0 / decay - 1.0 / decay.exp_m1()
}

impl LengthSpread {
    /// With no bounds, every length is the mean.
    pub fn new(mean: f64, bounds: Option<LengthBounds>) -> Self {
        let fixed = Self { near: mean, far: mean, decay: FLATTEST_DECAY };
        let Some(LengthBounds { least, most }) = bounds else { return fixed };
        if mean <= least || mean >= most {
            return fixed;
        }
        let [near, far] = if mean - least <= most - mean { [least, most] } else { [most, least] };
        let position = (mean - near) / (far - near);
        let mut flatter = FLATTEST_DECAY;
        let mut steeper = STEEPEST_DECAY;
        for _ in 0..BISECTIONS {
            let middle = (flatter * steeper).sqrt();
            if mean_position(middle) > position {
                flatter = middle;
            } else {
                steeper = middle;
            }
        }
        Self { near, far, decay: flatter }
    }

    /// The length that this share of all lengths is below.
    pub fn quantile(self, share: f64) -> f64 {
        let from_near = if self.near <= self.far { share } else { 1.0 - share };
        let position = -(from_near * (-self.decay).exp_m1()).ln_1p() / self.decay;
        (self.near + (self.far - self.near) * position.min(1.0)).round()
    }
}

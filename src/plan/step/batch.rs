//! The work in one step.

/// What one attention group works on in one step. Counts are means, so they may be fractional.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepBatch {
    pub decodes: f64,
    pub decode_context: f64,
    /// The draft tokens that each decode checks as well.
    pub drafts: f64,
    pub prompt_tokens: f64,
    /// The length of a whole prompt, and of the part of it that was cached.
    pub prompt_length: f64,
    pub cached_length: f64,
    pub images_per_prompt: f64,
    pub tokens_per_image: f64,
    /// This is set where the attention groups differ. The rest then describes the busiest, which the others wait for.
    pub tokens_of_all_groups: Option<f64>,
}

impl StepBatch {
    pub fn decode_tokens(&self) -> f64 {
        self.decodes * (1.0 + self.drafts)
    }

    pub fn tokens(&self) -> f64 {
        self.decode_tokens() + self.prompt_tokens
    }

    pub fn prompts(&self) -> f64 {
        self.prompt_tokens / (self.prompt_length - self.cached_length).max(1.0)
    }
}

//! Reads the sums over requests that vLLM's detailed step labels give.

/// With `q` for a request's new tokens and `k` for all that it has in the cache: the sums of q, k, q·q and q·k.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AttentionSums {
    pub queries: f64,
    pub keys: f64,
    pub queries_squared: f64,
    pub queries_by_keys: f64,
}

/// Adds up the prefill part and the decode part, each of which reads `(sq32sk5889sqsq32sqsk5889)`.
pub fn attention_sums(label: &str) -> Option<AttentionSums> {
    let mut sums = None;
    for part in label.strip_prefix("execute_")?.split("(sq").skip(1) {
        let numbers = part.split(')').next()?.split(['s', 'q', 'k']).filter(|digits| !digits.is_empty());
        let numbers: Vec<_> = numbers.map(|digits| digits.parse::<u64>().ok()).collect::<Option<_>>()?;
        let [queries, keys, queries_squared, queries_by_keys] = numbers[..] else { return None };
        let sums: &mut AttentionSums = sums.get_or_insert_default();
        sums.queries += queries as f64;
        sums.keys += keys as f64;
        sums.queries_squared += queries_squared as f64;
        sums.queries_by_keys += queries_by_keys as f64;
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefill_and_decode_add_up() {
        let label = "execute_12_context_1(sq10sk30sqsq100sqsk300)_generation_2(sq2sk50sqsq2sqsk50)";
        let sums = AttentionSums { queries: 12.0, keys: 80.0, queries_squared: 102.0, queries_by_keys: 350.0 };
        assert_eq!(attention_sums(label), Some(sums));
        assert_eq!(attention_sums("execute_context_0(0)_generation_2(2)"), None);
    }
}

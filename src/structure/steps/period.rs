//! The period of a sequence, for models in which no kernel runs only once a step.

use std::ops::Range;

/// The longest end of `items` that is one cycle at least twice over, and the length of the shortest such cycle.
/// The end is taken since a program's first steps often differ from the rest.
pub fn repeating_end<T: PartialEq>(items: &[T]) -> Option<(Range<usize>, usize)> {
    let from_end = |index: usize| &items[items.len() - 1 - index];
    // Knuth, Morris and Pratt's table: for each end, how much of it both begins and closes it.
    let mut borders = vec![0; items.len()];
    for index in 1..items.len() {
        let mut border = borders[index - 1];
        while border > 0 && from_end(index) != from_end(border) {
            border = borders[border - 1];
        }
        borders[index] = border + usize::from(from_end(index) == from_end(border));
    }
    let length = (1..=items.len()).rfind(|length| 2 * borders[length - 1] >= *length)?;
    Some((items.len() - length..items.len(), length - borders[length - 1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_step_is_found_and_not_the_layer_inside_it() {
        assert_eq!(repeating_end(b"xy.nanananb.nanananb.nanananb"), Some((2..29, 9)));
        assert_eq!(repeating_end(b"abcd"), None);
    }
}

//! The period of a sequence, for models in which no kernel runs only once a step.

/// The items from `start` on repeat every `period` items.
#[derive(Debug, PartialEq)]
pub(super) struct Repetition {
    pub start: usize,
    pub period: usize,
}

/// The longest end of `items` that is one cycle at least twice over, with the shortest such cycle.
/// The end is taken, since a program's first steps often differ from the rest.
///
/// A border of a sequence is a shorter one that both begins and ends it. A sequence whose longest border has `b` of its
/// `n` items has the shortest period `n - b`. Knuth, Morris and Pratt's table gives the longest border of every prefix
/// in linear time, and here it is built over the items in reverse.
pub(super) fn repeating_end<T: PartialEq>(items: &[T]) -> Option<Repetition> {
    let from_end = |index: usize| &items[items.len() - 1 - index];
    let mut borders = vec![0; items.len()];
    for index in 1..items.len() {
        let mut border = borders[index - 1];
        while border > 0 && from_end(index) != from_end(border) {
            border = borders[border - 1];
        }
        borders[index] = border + usize::from(from_end(index) == from_end(border));
    }
    let length = (1..=items.len()).rfind(|length| 2 * borders[length - 1] >= *length)?;
    Some(Repetition { start: items.len() - length, period: length - borders[length - 1] })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_step_is_found_and_not_the_layer_inside_it() {
        assert_eq!(repeating_end(b"xy.nanananb.nanananb.nanananb"), Some(Repetition { start: 2, period: 9 }));
        assert_eq!(repeating_end(b"abcd"), None);
    }
}

//! A small picture of where in a tensor the wrong elements are.

use crate::numbers::Shape;

const MOST_COLUMNS: usize = 64;
const MOST_ROWS: usize = 16;

/// Dimension 0 goes across, and the others down. A cell is `.` if all its elements are right, `+` if
/// some are wrong, `#` if all are, and `X` if it has the worst. Positions are flat indices.
pub(crate) fn draw(shape: Shape, wrong: impl IntoIterator<Item = usize>, worst: usize) -> Vec<String> {
    let (width, height) = (shape[0], shape[1..].iter().product::<usize>());
    // Equal cells, so that a fault with a period still shows one.
    let (across, down) = (width.div_ceil(MOST_COLUMNS), height.div_ceil(MOST_ROWS));
    let cell_of = |index: usize| (index / width / down, index % width / across);
    let mut counts = vec![vec![0; width.div_ceil(across)]; height.div_ceil(down)];
    for (row, column) in wrong.into_iter().map(cell_of) {
        counts[row][column] += 1;
    }
    let symbol = |row: usize, column: usize, count: usize| match count {
        _ if (row, column) == cell_of(worst) => 'X',
        0 => '.',
        _ if count == across.min(width - column * across) * down.min(height - row * down) => '#',
        _ => '+',
    };
    let line = |(row, counts): (usize, Vec<usize>)| {
        counts.into_iter().enumerate().map(|(column, count)| symbol(row, column, count)).collect()
    };
    counts.into_iter().enumerate().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_tensor_has_a_cell_for_each_element() {
        assert_eq!(draw([3, 1, 2, 1], [2, 5], 5), ["..#", "..X"]);
    }

    #[test]
    fn a_large_one_shows_its_wrong_tail_and_one_stray_element() {
        let wrong: Vec<usize> = (0..33).map(|row| row * 129 + 128).chain([129 * 32]).collect();
        let map = draw([129, 11, 3, 1], wrong, 128);
        assert_eq!((map.len(), map[0].len()), (11, 43));
        assert_eq!([&map[0][41..], &map[1][41..], &map[10][..2]], [".X", ".+", "+."]);
    }
}

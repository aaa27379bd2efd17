//! A large tensor that is a small one repeated, which costs next to nothing to draw, send and judge.

/// The tile is repeated along each dimension, and cut off at the end. First extents are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub tile: [usize; 4],
    pub whole: [usize; 4],
}

impl Tiling {
    /// The whole tensor's bytes, from the tile's.
    pub fn repeat(&self, bytes: &[u8]) -> Vec<u8> {
        let (Self { tile, whole }, mut all) = (self, Vec::with_capacity(self.whole.iter().product()));
        for row in 0..whole[1] * whole[2] * whole[3] {
            let [i1, i2, i3] = [row % whole[1], row / whole[1] % whole[2], row / whole[1] / whole[2]];
            let source = i1 % tile[1] + tile[1] * (i2 % tile[2] + tile[2] * (i3 % tile[3]));
            for start in (0..whole[0]).step_by(tile[0]) {
                all.extend_from_slice(&bytes[source * tile[0]..][..tile[0].min(whole[0] - start)]);
            }
        }
        all
    }

    /// Where each copy of the tile starts.
    pub fn origins(&self) -> impl Iterator<Item = [usize; 4]> {
        let counts: [usize; 4] = std::array::from_fn(|d| self.whole[d].div_ceil(self.tile[d]));
        (0..counts.iter().product()).map(move |mut number: usize| {
            std::array::from_fn(|d| {
                let index = number % counts[d];
                number /= counts[d];
                index * self.tile[d]
            })
        })
    }

    /// Reads the copy at `origin` into `bytes`. Where the copy is cut off, `bytes` stays as it is.
    pub fn read(&self, all: &[u8], origin: [usize; 4], bytes: &mut [u8]) {
        let (Self { tile, whole }, [o0, o1, o2, o3]) = (self, origin);
        let [n0, n1, n2, n3] = std::array::from_fn(|d| tile[d].min(whole[d] - origin[d]));
        for (i2, i3) in (0..n3).flat_map(|i3| (0..n2).map(move |i2| (i2, i3))) {
            for i1 in 0..n1 {
                let from = o0 + whole[0] * (o1 + i1 + whole[1] * (o2 + i2 + whole[2] * (o3 + i3)));
                bytes[tile[0] * (i1 + tile[1] * (i2 + tile[2] * i3))..][..n0]
                    .copy_from_slice(&all[from..][..n0]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TILING: Tiling = Tiling { tile: [2, 2, 1, 1], whole: [3, 3, 2, 1] };

    #[test]
    fn repeats_along_every_dimension_and_cuts_off_the_end() {
        assert_eq!(TILING.repeat(b"abcd"), b"abacdcaba".repeat(2));
    }

    #[test]
    fn reads_each_byte_of_the_whole_in_exactly_one_copy() {
        let (all, mut seen): (Vec<u8>, Vec<u8>) = ((1..=18).collect(), Vec::new());
        for origin in TILING.origins() {
            let mut copy = [0; 4];
            TILING.read(&all, origin, &mut copy);
            seen.extend(copy.into_iter().filter(|byte| *byte != 0));
        }
        seen.sort_unstable();
        assert_eq!(seen, all);
    }
}

//! A set of small numbers, written as runs joined by `+`: `0-3+7`.

/// Bit `n` says whether `n` is in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{}", runs_of(self.members()))]
pub struct Subset(u32);

/// Rising numbers, with each unbroken run as its ends.
pub(crate) fn runs_of(numbers: impl IntoIterator<Item = usize>) -> String {
    let numbers: Vec<usize> = numbers.into_iter().collect();
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join("+")
}

impl Subset {
    /// The numbers below `count`, which is from 1 to 32.
    pub(crate) fn first(count: usize) -> Self {
        Self(u32::MAX >> (32 - count))
    }

    pub fn members(self) -> impl Iterator<Item = usize> {
        (0..32).filter(move |number| self.0 >> number & 1 == 1)
    }

    /// Nothing unless every number is below `limit`.
    pub(crate) fn parse(text: &str, limit: usize) -> Option<Self> {
        let number = |text: &str| text.trim().parse().ok().filter(|number| *number < limit);
        let run = |text: &str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let (first, last): (usize, usize) = (number(first)?, number(last)?);
            (first <= last).then(|| Self::first(last + 1 - first).0 << first)
        };
        text.split('+').try_fold(0, |bits, part| Some(bits | run(part)?)).map(Self)
    }

    /// The set without a half, then without a quarter, and so on down to each one member. None is empty.
    pub(crate) fn smaller(self) -> Vec<Self> {
        let members: Vec<usize> = self.members().collect();
        let sizes = std::iter::successors(Some(members.len() / 2), |size| Some(size / 2));
        let cuts = sizes.take_while(|size| *size > 0).flat_map(|size| members.rchunks(size));
        cuts.map(|cut| Self(cut.iter().fold(self.0, |bits, number| bits & !(1 << number)))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_back_what_it_writes() {
        assert_eq!(Subset::parse("7 + 0-2+3+29", 30).unwrap().to_string(), "0-3+7+29");
        for text in ["", "30", "3-1", "1-", "-1", "a"] {
            assert_eq!(Subset::parse(text, 30), None, "{text}");
        }
    }

    #[test]
    fn can_lose_any_one_member_but_the_last() {
        let smaller: Vec<String> =
            Subset::parse("1+4-5", 30).unwrap().smaller().iter().map(Subset::to_string).collect();
        assert_eq!(smaller, ["1+4", "1+5", "4-5"]);
        assert_eq!(Subset::first(1).smaller(), []);
    }
}

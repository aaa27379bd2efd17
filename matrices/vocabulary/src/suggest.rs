//! Inexact matches: the nearest valid name to a misspelt one, and text that fits a pattern with gaps.

const LONGEST_NAME: usize = 100;

/// The name closest to `word`, ignoring case, if one is close enough to be a likely typo.
pub fn nearest<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The distance takes time in proportion to both lengths.
    let is_short = |text: &&str| text.len() <= LONGEST_NAME;
    let word = Some(word).filter(is_short)?.to_lowercase();
    let allowed = word.chars().count().div_ceil(3);
    names
        .into_iter()
        .filter(is_short)
        .map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// The end of an error message: empty, or ``; did you mean `x`?``.
pub fn hint<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, names).map_or_else(String::new, |name| format!("; did you mean `{name}`?"))
}

/// Whether `text` is `pattern` with anything in the place of each `gap`.
pub fn fits(pattern: &str, gap: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once(gap) else { return pattern == text };
    let (middle, end) = rest.rsplit_once(gap).unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    let after_all =
        |text| middle.split(gap).try_fold(text, |text: &str, part| Some(text.split_once(part)?.1));
    inner.and_then(after_all).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_what_is_close() {
        let ops = ["MUL", "MUL_MAT", "MUL_MAT_ID"];
        assert_eq!(nearest("mulmat", ops), Some("MUL_MAT"));
        assert_eq!(hint("MLU", ops), "; did you mean `MUL`?");
        assert_eq!(hint("ROPE", ops), "");
    }
}

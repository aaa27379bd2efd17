//! Refuses an expectation that only looks narrow.

use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::defect::{Criteria, Defect};
use ggml_harness_oracle::generate::{Stream, layout_probes, probes};

/// Anything shorter is a part of almost every message.
const SHORTEST_MESSAGE: usize = 4;
/// What the judge says of any wrong value, whatever its cause.
const ANY_WRONG_VALUE: &str = "an element is outside its bound";
const DRAWS: usize = 500;

/// The criteria must leave some failure of the witness's op unexcused.
pub(super) fn check(witness: &Case, criteria: impl Fn() -> Criteria) -> Result<(), String> {
    let Criteria { message, imitation, .. } = criteria();
    let message = message.as_deref().map(str::trim);
    if message.is_some_and(|text| text.len() < SHORTEST_MESSAGE) {
        return Err(format!(
            "a `message` of under {SHORTEST_MESSAGE} characters would excuse any failure: quote more of it"
        ));
    }
    if imitation.is_some() || message.is_some_and(|text| !ANY_WRONG_VALUE.contains(text)) {
        return Ok(());
    }
    // A defect takes a case as its witness only if the case meets `when`.
    let is_left_out = |case: &Case| Defect::new(0, criteria(), case.clone()).is_err();
    let probes = probes(witness.op);
    if probes.iter().any(is_left_out)
        || probes.iter().flat_map(layout_probes).any(|(.., case)| is_left_out(&case))
    {
        return Ok(());
    }
    let stream = Stream::new(witness.op, 0);
    let mut drawn =
        probes.iter().cycle().take(DRAWS).zip(0..).map(|(probe, number)| stream.draw(number, probe));
    if drawn.any(|case| is_left_out(&case)) {
        return Ok(());
    }
    Err("it would excuse the whole op: give a `when` that some case does not meet, or the defect's own `message`".into())
}

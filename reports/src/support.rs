//! The support table, in the CSV form of `test-backend-ops support --output csv`.

use ggml_harness_vocabulary::{CaseVerdict, Failure, Result, Verdict};

const COLUMNS: [&str; 7] =
    ["backend_name", "op_name", "op_params", "test_mode", "supported", "error_message", "backend_reg_name"];

/// `supports_op` only claims. Each of these was seen by running the case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Supported {
    Yes,
    No,
    Aborts,
    Wrong,
}

impl Supported {
    pub const ALL: [Self; 4] = [Self::Yes, Self::No, Self::Aborts, Self::Wrong];

    pub fn name(self) -> &'static str {
        ["yes", "no", "aborts", "wrong"][self as usize]
    }

    /// Nothing for a case that this ggml cannot construct, which no backend is asked about.
    fn of(verdict: Verdict) -> Option<Self> {
        Some(match verdict {
            Verdict::Absent | Verdict::Refused => return None,
            Verdict::Pass | Verdict::Inconclusive | Verdict::Fixed => Self::Yes,
            Verdict::Declined | Verdict::Dropped => Self::No,
            Verdict::Abort | Verdict::Crash | Verdict::Hang | Verdict::Error => Self::Aborts,
            _ => Self::Wrong,
        })
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub variant: String,
    pub op: &'static str,
    parameters: String,
    pub answer: Supported,
    device: String,
    registry: String,
}

impl Row {
    /// `device` and `registry` are ggml's names for the device and for its backend.
    pub fn new(device: &str, registry: &str, judged: &CaseVerdict) -> Option<Self> {
        Some(Self {
            variant: judged.variant.clone(),
            op: judged.op,
            parameters: judged.case.split_once('(')?.1.strip_suffix(')')?.to_owned(),
            answer: Supported::of(judged.verdict)?,
            device: device.to_owned(),
            registry: registry.to_owned(),
        })
    }
}

/// A driver chooses its names, and a spreadsheet must not take one for a formula.
fn as_text(name: &str) -> String {
    let is_formula = name.starts_with(['=', '+', '-', '@', '\t', '\r']);
    format!("{}{name}", if is_formula { "'" } else { "" })
}

pub fn csv(rows: &[Row]) -> Result<String> {
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    writer.write_record(COLUMNS).map_err(Failure::internal)?;
    for row in rows {
        let supported = if row.answer == Supported::Yes { "1" } else { "0" };
        let (device, registry) = (as_text(&row.device), as_text(&row.registry));
        let cells = [&device, row.op, &row.parameters, "support", supported, row.answer.name(), &registry];
        writer.write_record(cells).map_err(Failure::internal)?;
    }
    String::from_utf8(writer.into_inner().map_err(Failure::internal)?).map_err(Failure::internal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_that_aborts_is_not_support_and_names_stay_text() {
        let row = Row {
            variant: "cpu".into(),
            op: "SCALE",
            parameters: "type=f16,ne=[1,1,1,1]".into(),
            answer: Supported::of(Verdict::Abort).unwrap(),
            device: "=A\"1".into(),
            registry: "CPU".into(),
        };
        assert_eq!(
            csv(&[row]).unwrap().lines().nth(1).unwrap(),
            r#""'=A""1","SCALE","type=f16,ne=[1,1,1,1]","support","0","aborts","CPU""#
        );
    }
}

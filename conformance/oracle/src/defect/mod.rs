//! How a known defect shows: in which cases, with which verdicts, and how the reference can imitate it.

mod condition;

use ggml_harness_vocabulary::Verdict;
use serde::Deserialize;

pub(crate) use self::condition::Condition;
use crate::case::Case;
use crate::judge::Judgement;
use crate::op::Op;
use crate::ops;

/// The defects that the reference can imitate. A failure that passes under its imitation is that
/// defect and nothing more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Imitation {
    AddsAHalf,
    Cancels,
    F16Overflow,
    FiniteMask,
    FlatGroups,
    IgnoresF32Hint,
    IgnoresSrcHint,
    MaskedRowIsNan,
    MixesBatchesAndChannels,
    Nvfp4TopScales,
    #[serde(rename = "pi_of_64_bits")]
    PiOf64Bits,
    ShortFilter,
    TableOverflows,
    WrapsOnce,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DefectId {
    /// Its place among the run's expectations.
    pub position: usize,
    pub is_modelled: bool,
    /// False if the answer is within an imitation whose bound is too wide to prove anything.
    pub is_proven: bool,
}

/// The keys of an expectation that say which failures it covers.
#[derive(Default)]
pub struct Criteria {
    pub when: Vec<String>,
    pub verdicts: Vec<Verdict>,
    pub message: Option<String>,
    pub imitation: Option<Imitation>,
    pub every_op: bool,
    pub also: Vec<String>,
    /// For a defect that ends a GPU's worker, what the cases that nearly always do so meet besides `when`.
    pub deadly: Option<Vec<String>>,
    /// Each case that meets `when` takes a software device seconds.
    pub is_slow: bool,
}

pub struct Defect {
    position: usize,
    criteria: Criteria,
    pub witness: Case,
    /// The witness's op and those of `also`.
    ops: Vec<Reading>,
}

/// The conditions as one op's keys read them.
struct Reading {
    op: &'static Op,
    when: Vec<Condition>,
    deadly: Vec<Condition>,
}

impl Defect {
    /// Fails unless the criteria are narrow, and the witness has them.
    pub fn new(position: usize, criteria: Criteria, witness: Case) -> Result<Self, String> {
        let Criteria { when, message, imitation, every_op, also, deadly, .. } = &criteria;
        let mut ops = Vec::new();
        for op in [Ok(witness.op)].into_iter().chain(also.iter().map(|name| ops::named(name))) {
            let op = op?;
            let read =
                |texts: &[String]| texts.iter().map(|it| Condition::parse(op, it)).collect::<Result<_, _>>();
            ops.push(Reading { op, when: read(when)?, deadly: read(deadly.as_deref().unwrap_or_default())? });
        }
        if when.is_empty() && imitation.is_none() && message.is_none() {
            return Err("it would excuse the whole op: give `when`, `message` or `modelled`".to_owned());
        }
        if *every_op && (imitation.is_none() || !when.is_empty()) {
            return Err("`every_op` needs `modelled`, and takes no `when`".to_owned());
        }
        let defect = Self { position, criteria, witness, ops };
        if defect.selects(&defect.witness) {
            Ok(defect)
        } else {
            Err("its witness does not meet `when`".to_owned())
        }
    }

    pub fn id(&self) -> DefectId {
        DefectId { position: self.position, is_modelled: self.imitation().is_some(), is_proven: true }
    }

    pub(crate) fn imitation(&self) -> Option<Imitation> {
        self.criteria.imitation
    }

    /// A modelled defect must also pass under its imitation, which the judge checks.
    pub fn describes(&self, case: &Case, judgement: &Judgement) -> bool {
        self.criteria.verdicts.contains(&judgement.verdict)
            && self.selects(case)
            && self.criteria.message.as_ref().is_none_or(|part| judgement.message.contains(part))
    }

    pub fn selects(&self, case: &Case) -> bool {
        self.criteria.every_op || self.reading_of(case).is_some()
    }

    /// The ops in which it ends a GPU's worker.
    pub fn deadly_ops(&self) -> impl Iterator<Item = &'static Op> {
        self.ops.iter().map(|it| it.op).filter(|_| self.criteria.deadly.is_some())
    }

    /// The ops in which it is slow to show.
    pub fn slow_ops(&self) -> impl Iterator<Item = &'static Op> {
        self.ops.iter().map(|it| it.op).filter(|_| self.criteria.is_slow)
    }

    pub fn is_deadly_to(&self, case: &Case) -> bool {
        self.criteria.deadly.is_some()
            && self.reading_of(case).is_some_and(|it| it.deadly.iter().all(|condition| condition.holds(case)))
    }

    /// Nothing unless the case meets `when`.
    fn reading_of(&self, case: &Case) -> Option<&Reading> {
        self.ops.iter().find(|it| std::ptr::eq(case.op, it.op) && it.when.iter().all(|when| when.holds(case)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn defect(when: &str, also: &[&str], witness: &str) -> Result<Defect, String> {
        let criteria = Criteria {
            when: vec![when.to_owned()],
            verdicts: vec![Verdict::Wrong],
            also: also.iter().map(|&op| op.to_owned()).collect(),
            ..Criteria::default()
        };
        Defect::new(0, criteria, witness.parse().unwrap())
    }

    fn covers(defect: &Defect, case: &str, verdict: Verdict) -> bool {
        defect.describes(&case.parse().unwrap(), &Judgement::new(verdict, ""))
    }

    #[test]
    fn covers_only_its_op_keys_and_verdict() {
        let defect = defect("type = f16", &[], "CLAMP(type=f16)").unwrap();
        assert!(covers(&defect, "CLAMP(type=f16,threads=3)", Verdict::Wrong));
        assert!(!covers(&defect, "CLAMP(type=f32)", Verdict::Wrong));
        assert!(!covers(&defect, "CLAMP(type=f16)", Verdict::Crash));
        assert!(!covers(&defect, "SCALE(type=f16)", Verdict::Wrong));
    }

    #[test]
    fn covers_a_further_op_only_under_the_same_conditions() {
        let shared = defect("type = f16", &["SCALE"], "CLAMP(type=f16)").unwrap();
        let covered = ["SCALE(type=f16)", "SCALE(type=f32)", "SQR(type=f16)"];
        assert_eq!(covered.map(|case| covers(&shared, case, Verdict::Wrong)), [true, false, false]);
        assert!(defect("max > 0", &["SCALE"], "CLAMP()").err().unwrap().contains("`max`"));
        assert!(defect("max > 0", &["SCALF"], "CLAMP()").err().unwrap().contains("did you mean `SCALE`"));
    }
}

//! The page of a comparison: what may break first, then what gets better.

use itertools::Itertools;

use super::{ApiKind, Change, CompareRecord, DefectChange, Difference, Fate, Memory, VariantChanges};
use crate::escape::clip;
use crate::sheet::{Section, Sheet, counted};

const DESCRIPTION_LIMIT: usize = 140;
const CELLS_SHOWN: usize = 3;

impl CompareRecord {
    pub fn sheet(&self) -> Sheet {
        let mut sections = vec![
            self.defect_section("Defects introduced", Fate::Introduced),
            self.api_section("API removed", Change::Removed),
            self.api_section("API changed", Change::Changed),
            self.api_section("API deprecated", Change::Deprecated),
            self.support_section("Support lost", |difference| &difference.lost),
            self.defect_section("Defects fixed", Fate::Fixed),
            self.defect_section("Defects in cases that are no longer taken", Fate::Withdrawn).brief(),
            self.defect_section("Failures that come and go", Fate::Intermittent),
            self.support_section("Support gained", |difference| &difference.gained).brief(),
            self.api_section("API added", Change::Added).brief(),
            self.memory_section().brief(),
        ];
        let mut facts = self.facts();
        if let Some(speed) = self.speed.as_ref().map(|speed| speed.sheet()) {
            facts.push(("speed", speed.headline));
            sections.extend(speed.sections);
        }
        Sheet { headline: self.headline(), facts, sections }
    }

    fn headline(&self) -> String {
        let functions =
            |change| self.api.iter().filter(|it| it.kind == ApiKind::Function && it.change == change).count();
        let defects = |fate| self.defects(fate).count();
        let (introduced, fixed) = (counted(defects(Fate::Introduced), "defect"), defects(Fate::Fixed));
        let [removed, changed, added] = [Change::Removed, Change::Changed, Change::Added].map(functions);
        let removed = counted(removed, "function");
        format!("{introduced} introduced, {fixed} fixed; {removed} removed, {changed} changed, {added} added")
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = vec![("base", self.sources[0].clone()), ("update", self.sources[1].clone())];
        facts.extend(self.ops.clone().map(|ops| ("only these ops", ops)));
        for variant in &self.variants {
            let VariantChanges { name, device, executed: [base, update], memory, unjudged, .. } = variant;
            let remaining =
                counted(variant.defects.iter().filter(|it| it.fate == Fate::Remains).count(), "defect");
            let cases = format!("{base} and {update} cases, seed {}", self.seed);
            facts.push(("ran", format!("{name} on {device}: {cases}; {remaining} in both")));
            if !memory.is_empty() {
                let [base, update] =
                    [0, 1].map(|side| memory.iter().map(|graph| graph.bytes[side]).sum::<u64>());
                let graphs = counted(memory.len(), "graph");
                let sizes = format!("{name}: {base} -> {update} bytes of compute buffers, over {graphs}");
                facts.push(("memory", sizes));
            }
            if !unjudged.is_empty() {
                facts.push(("not judged", format!("{name}: {}", unjudged.join(" "))));
            }
        }
        facts
    }

    /// The largest growth comes first.
    fn memory_section(&self) -> Section {
        let mut changed = Vec::new();
        for variant in &self.variants {
            let differs = |memory: &&Memory| memory.bytes[0] != memory.bytes[1];
            for Memory { graph, bytes: [base, update] } in variant.memory.iter().filter(differs) {
                let row = [variant.name.clone(), format!("{base} -> {update}"), graph.clone()];
                changed.push((i128::from(*base) - i128::from(*update), row));
            }
        }
        let rows = changed.into_iter().sorted().map(|(_, row)| row);
        Section::new("Compute buffers that changed", &["variant", "bytes", "graph"], rows)
    }

    fn api_section(&self, title: &str, change: Change) -> Section {
        let items = self.api.iter().filter(|item| item.change == change);
        let rows = items
            .map(|item| [format!("{:?}", item.kind).to_lowercase(), item.name.clone(), item.detail.clone()]);
        match change {
            Change::Changed => Section::new(title, &["kind", "name", "change"], rows),
            _ => Section::new(title, &["kind", "name"], rows.map(|[kind, name, _]| [kind, name])),
        }
    }

    fn defect_section(&self, title: &str, fate: Fate) -> Section {
        let row = |(variant, defect): (&VariantChanges, &DefectChange)| {
            let [base, update] = defect.verdicts;
            let description = clip(&defect.description, DESCRIPTION_LIMIT);
            [variant.name.clone(), format!("{base} -> {update}"), description, defect.case.clone()]
        };
        Section::new(title, &["variant", "verdict", "what", "case"], self.defects(fate).map(row))
    }

    fn support_section(&self, title: &str, pick: fn(&Difference) -> &Vec<String>) -> Section {
        let mut rows = Vec::new();
        for variant in &self.variants {
            let mut row = |what: &str, which| rows.push([variant.name.clone(), what.to_owned(), which]);
            let ops = pick(&variant.ops);
            for (what, names) in [("ops", ops), ("types", pick(&variant.types))] {
                if !names.is_empty() {
                    row(what, names.join(" "));
                }
            }
            let cells = pick(&variant.cells).iter().filter_map(|cell| Some(cell.split_at(cell.find('(')?)));
            let of_other_ops = cells.filter(|(op, _)| !ops.iter().any(|whole| whole == op));
            for (op, cells) in of_other_ops.into_group_map().into_iter().sorted() {
                let more = cells.len().saturating_sub(CELLS_SHOWN);
                let rest = if more > 0 { format!(" and {more} more") } else { String::new() };
                row(op, cells[..cells.len() - more].join("; ") + &rest);
            }
        }
        Section::new(title, &["variant", "of", "which"], rows)
    }
}

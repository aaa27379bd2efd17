//! The search over commits. It only reads the repository, and knows nothing of ggml.

use std::collections::BTreeSet;

use ggml_harness_vocabulary::Result;
use ggml_harness_vocabulary::git::Repository;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Good,
    Bad,
    /// The commit cannot be tested.
    Skip,
}

/// Gives the commits that may be the first bad one: one, unless some had to be skipped.
/// `test` is also told how many suspects are left.
pub fn first_bad(
    repository: &Repository,
    [good, bad]: [&str; 2],
    mut test: impl FnMut(&str, usize) -> Result<Mark>,
) -> Result<Vec<String>> {
    let (mut goods, mut bad) = (vec![format!("^{good}")], bad.to_owned());
    let (mut skipped, mut skips_in_a_row) = (BTreeSet::new(), 0);
    loop {
        // The best halving comes first, with merges taken into account.
        let listed = repository.git(["rev-list", "--bisect-all", &bad]).args(&goods).args(["--"]).text()?;
        let suspects: Vec<&str> = listed.lines().filter_map(|line| line.split(' ').next()).collect();
        let untested: Vec<&str> =
            suspects.iter().copied().filter(|it| *it != bad && !skipped.contains(*it)).collect();
        // The neighbours of a broken commit are often broken too, so each skip doubles the stride.
        let stride = (1 << skips_in_a_row.min(20)) - 1;
        let Some(&commit) = untested.get(stride).or(untested.first()) else {
            return Ok(suspects.into_iter().map(str::to_owned).collect());
        };
        let mark = test(commit, suspects.len())?;
        skips_in_a_row = if mark == Mark::Skip { skips_in_a_row + 1 } else { 0 };
        match mark {
            Mark::Good => goods.push(format!("^{commit}")),
            Mark::Bad => bad = commit.to_owned(),
            Mark::Skip => drop(skipped.insert(commit.to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ggml_harness_vocabulary::git::Git;

    /// Commits 0 to 30. Those from 11 to 15 are a branch from 5, which 16 merges.
    fn history(folder: &std::path::Path) -> (Repository, Vec<String>) {
        let commit = |number: usize| {
            let parents = match number {
                0 => String::new(),
                11 => "from :6\n".to_owned(),
                16 => "from :11\nmerge :16\n".to_owned(),
                _ => format!("from :{number}\n"),
            };
            format!(
                "commit refs/heads/c{number}\nmark :{}\ncommitter t <t@invalid> {number} +0000\ndata 0\n{parents}\n",
                number + 1
            )
        };
        Git::new(folder, ["init", "--quiet", "--bare"]).text().unwrap();
        Git::new(folder, ["fast-import", "--quiet"])
            .input((0..=30).map(commit).collect::<String>())
            .text()
            .unwrap();
        let names =
            Git::new(folder, ["rev-parse"]).args((0..=30).map(|number| format!("c{number}"))).text().unwrap();
        (Repository::at(folder, "the test").unwrap(), names.lines().map(str::to_owned).collect())
    }

    /// The suspects that are left, and how many commits were tested.
    fn search(culprit: usize, broken: &[usize]) -> (BTreeSet<usize>, usize) {
        let folder = tempfile::tempdir().unwrap();
        let (repository, commits) = history(folder.path());
        let number = |commit: &str| commits.iter().position(|other| other == commit).unwrap();
        let mut tests = 0;
        let found = first_bad(&repository, [&commits[0], &commits[30]], |commit, _| {
            tests += 1;
            Ok(match number(commit) {
                at if broken.contains(&at) => Mark::Skip,
                11..=15 if (6..=10).contains(&culprit) => Mark::Good,
                at if at >= culprit => Mark::Bad,
                _ => Mark::Good,
            })
        });
        (found.unwrap().iter().map(|commit| number(commit)).collect(), tests)
    }

    #[test]
    fn finds_the_commit_on_either_side_of_a_merge_in_six_tests() {
        for culprit in [1, 8, 13, 16, 30] {
            let (found, tests) = search(culprit, &[]);
            assert!(found == [culprit].into() && tests <= 6, "{culprit}: {found:?} in {tests}");
        }
    }

    #[test]
    fn steps_over_a_broken_stretch() {
        let (found, tests) = search(27, &Vec::from_iter(9..=22));
        assert!(found == [27].into() && tests <= 10, "{found:?} in {tests}");
    }

    #[test]
    fn names_every_suspect_that_it_cannot_tell_apart() {
        assert_eq!(search(21, &[20, 21]).0, [20, 21, 22].into());
    }
}

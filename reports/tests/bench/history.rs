use ggml_harness_reports::bench::history::Place;
use ggml_harness_reports::bench::{BenchRecord, Trends};

use crate::samples::{fixture, night};

#[test]
fn writers_at_once_and_a_killed_one_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("a history");
    let history = &Place::Folder(path.clone());
    assert_eq!(history.read().unwrap(), []);
    std::thread::scope(|scope| {
        // Each record is written by two of them.
        for day in [3, 1, 2, 0, 0, 2, 1, 3] {
            scope.spawn(move || history.append(&[night(day, || 1.0, fixture())]).unwrap());
        }
    });
    std::fs::write(path.join("records/.tmpAbc123"), &fixture().to_json().unwrap()[..100]).unwrap();
    let days: Vec<_> = history.read().unwrap().into_iter().map(|it| it.candidate.content_hash).collect();
    assert_eq!(days, ["0", "1", "2", "3"]);
}

fn month(mut change: impl FnMut(usize, &mut BenchRecord)) -> Trends {
    let nights = (0..30).map(|day| {
        let mut record = night(day, || if day < 20 { 1.0 } else { 1.05 }, fixture());
        change(day, &mut record);
        record
    });
    Trends::of(&nights.collect::<Vec<_>>())
}

#[test]
fn a_change_point_names_the_first_night_even_after_a_gap() {
    let trends = month(|day, record| {
        record.variants[0].comparison.benchmarks.retain(|it| it.name == "rope" && day != 5)
    });
    let terminal = trends.sheet().terminal();
    let row = ["2026-01-21", "rope on cpu", "+5.0%", "night 20"];
    assert!(terminal.lines().any(|line| row.iter().all(|cell| line.contains(cell))), "{terminal}");
    assert!(terminal.ends_with("History: 1 change point in 1 series"));
}

#[test]
fn a_new_compiler_starts_a_series_and_a_moving_base_makes_none() {
    let trends = month(|day, record| record.variants[0].compiler += if day < 20 { "" } else { "-new" });
    assert_eq!(trends.series.iter().map(|series| series.nights.len()).collect::<Vec<_>>(), [10, 20]);
    assert!(trends.sheet().headline.contains("0 change points"));
    assert!(month(|day, record| record.base.content_hash = day.to_string()).series.is_empty());
}

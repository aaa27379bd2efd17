use std::io::{Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::*;
use crate::recording::Recording;

fn record(runner: &Runner, subjects: &[Loaded], ops: &str, path: &Path) -> Seen {
    let writer = RecordingWriter::create(path).unwrap();
    let seen = Seen::of(runner, subjects, &suite(ops), Some(&writer));
    writer.finish().unwrap();
    seen
}

fn load(path: &Path) -> Result<Vec<Loaded>> {
    Recording::open(path)?.unwrap().load(&Cancel::default())
}

fn verdicts(seen: &Seen) -> Vec<(&str, &str, Verdict, bool)> {
    let mut all: Vec<_> =
        seen.cases.iter().map(|it| (&*it.variant, &*it.case, it.verdict, it.known)).collect();
    all.sort();
    all
}

fn faulty(turn: &Turn) -> Reply {
    match (turn.case.op.name, turn.case.main_type().name()) {
        ("NEG", "f32") if turn.case.shape("ne")[1] >= 6 => WRONG,
        ("NEG", "f16") => Reply::Outcome(Outcome::Abort(death("unary.c:1: no f16"))),
        ("EXP", "f32") => Reply::Scaled(1.0 + 1.2e-7 * turn.repeat as f64),
        _ => RIGHT,
    }
}

#[test]
fn a_recording_gives_the_verdicts_and_the_shrunk_findings_of_its_run() {
    let folder = tempfile::tempdir().unwrap();
    let runner = runner_expecting(&[
        "id: gone, versions: '*', when: ['ne[0] = 77'], verdicts: [wrong], reason: r, witness: 'NEG(ne=[77,1,1,1])'",
    ]);
    let (path, subjects) =
        (folder.path().join("any name"), [scripted("good", |_| RIGHT), scripted("bad", faulty)]);
    let live = record(&runner, &subjects, "NEG,EXP", &path);
    assert!(
        [Verdict::Fixed, Verdict::Nondeterministic, Verdict::Wrong].map(|it| live.count(it) > 0) == [true; 3]
    );

    let loaded = load(&path).unwrap();
    assert_eq!(loaded[1].subject, subjects[1].subject);
    let again = Seen::of(&runner, &loaded, &Suite { jobs: 3, seed: 9, ..suite("NEG,EXP,ABS") }, None);
    assert_eq!(verdicts(&again), verdicts(&live));
    assert_eq!(again.findings, live.findings);
    assert!(Seen::of(&runner, &loaded, &suite("EXP"), None).cases.iter().all(|it| it.op == "EXP"));
}

/// The recording of one case, as text.
fn small_text() -> String {
    let (file, mut text) = (tempfile::NamedTempFile::new().unwrap(), String::new());
    record(&runner(), &[scripted("fake", |_| RIGHT)], "NEG(ne=[4,1,1,1])", file.path());
    GzDecoder::new(std::fs::File::open(file.path()).unwrap()).read_to_string(&mut text).unwrap();
    text
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn judged(bytes: &[u8]) -> Result<Verdict, String> {
    let file = tempfile::Builder::new().suffix(".jsonl.gz").tempfile().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    let loaded = load(file.path()).map_err(|failure| failure.to_string())?;
    Ok(Seen::of(&runner(), &loaded, &suite("NEG"), None).cases[0].verdict)
}

#[test]
fn a_recording_opens_however_its_text_was_saved() {
    let text = format!("\u{feff}{}\r\n", small_text().replace('\n', "\r\n"));
    assert_eq!(judged(&gzipped(&text)), Ok(Verdict::Pass));
    assert_eq!(judged(&gzipped(small_text().trim_end())), Ok(Verdict::Pass));
}

#[test]
fn a_damaged_recording_is_refused_with_its_cause() {
    let (text, whole) = (small_text(), gzipped(&small_text()));
    let edited = |from: &str, to: &str| gzipped(&text.replacen(from, to, 1));
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    for (bytes, cause) in [
        (whole[..whole.len() - 3].to_vec(), "it is truncated"),
        (whole[..whole.len() / 2].to_vec(), "it is truncated"),
        (flipped, "its gzip stream is damaged"),
        (Vec::new(), "it is truncated"),
        (text.clone().into_bytes(), "it is plain JSON"),
        (gzipped(text.lines().nth(1).unwrap()), "it does not start with a header"),
        (gzipped(&text[..text.len() - 9]), "in line 2, EOF while parsing"),
        (edited("\"format\":1", "\"format\":2"), "it has format 2"),
        (
            edited("\"precision\":\"cpu\"", "\"precision\":\"cpo\""),
            "in line 1, there is no precision profile",
        ),
        (edited("\"fake\"", "\"a\\nb\""), "holds a control character"),
        (edited("NEG(", "NEGG("), "there is no op `NEGG`"),
        (edited("[4,1,1,1],data", "[400000,400000,1,1],data"), "the limit is 1099511627776 bytes"),
        (edited("\"computed\"", "\"done\""), "in line 2, unknown variant `done`"),
        (edited("\"memory\":\"", "\"memory\":\"!"), "the bytes are not Base64"),
        (edited("\"outcome\"", "\"variant\":\"other\",\"outcome\""), "`variant` is in no header"),
    ] {
        let refusal = judged(&bytes).unwrap_err();
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}

#[test]
fn a_line_past_the_limit_is_refused() {
    let spaces = gzipped(&" ".repeat(1 << 20)).repeat(257);
    let refusal = judged(&[gzipped(&small_text()), spaces].concat()).unwrap_err();
    assert!(refusal.ends_with("line 3 passes the limit of 256 MiB"), "{refusal}");
}

#[test]
fn an_output_that_points_outside_its_memory_is_a_verdict_and_no_crash() {
    for (from, to, verdict) in [
        ("\"offset\":0", "\"offset\":18446744073709551615", Verdict::OutOfBounds),
        ("\"strides\":[4,", "\"strides\":[18446744073709551615,", Verdict::OutOfBounds),
        ("\"root\":null", "\"root\":99", Verdict::Pass),
        ("\"shape\":[4,", "\"shape\":[4000000000,", Verdict::Wrong),
        ("\"slot\":1", "\"slot\":7", Verdict::Error),
    ] {
        assert_eq!(judged(&gzipped(&small_text().replacen(from, to, 1))), Ok(verdict), "{to}");
    }
}

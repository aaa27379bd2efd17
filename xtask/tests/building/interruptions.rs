use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::fixture::{Fixture, Ran};

fn start(fixture: &Fixture) -> Child {
    let mut command = fixture.build_command("my project", "cpu");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

/// Starts a build with a step that lasts while the file `hold` exists. Returns that step's id too.
fn held_build(fixture: &Fixture) -> (Child, String) {
    let script = "cd \"$1\"; echo $$ > new; mv new pid; while [ -e hold ]; do sleep 0.05; done";
    fixture.write("hold.sh", script);
    fixture.write("hold", "");
    let (script, folder) = (fixture.path("hold.sh"), fixture.path(""));
    let step = format!("add_custom_target(hold ALL exec sh {script:?} {folder:?})\noption");
    fixture.edit("CMakeLists.txt", "option(GGML_OPENMP", &format!("{step}(GGML_OPENMP"));
    let mut run = start(fixture);
    let deadline = Instant::now() + Duration::from_secs(120);
    while !fixture.path("pid").exists() {
        assert!(run.try_wait().unwrap().is_none() && Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(20));
    }
    let step = std::fs::read_to_string(fixture.path("pid")).unwrap();
    (run, step.trim().to_owned())
}

fn signal(name: &str, id: &str) -> bool {
    let mut kill = Command::new("sh");
    kill.args(["-c", "kill -s \"$0\" \"$1\"", name, id]);
    kill.output().unwrap().status.success()
}

#[test]
fn ctrl_c_leaves_no_process_and_no_entry() {
    let fixture = Fixture::new();
    let (run, step) = held_build(&fixture);
    assert!(signal("0", &step));
    assert!(signal("INT", &run.id().to_string()));
    Ran::from(run.wait_with_output().unwrap()).gave(130, "interrupted");
    assert!(!signal("0", &step), "the build step is still running");
    std::fs::remove_file(fixture.path("hold")).unwrap();
    fixture.build("cpu").compiled();
}

#[test]
fn after_a_kill_the_next_run_waits_for_the_orphans_and_trusts_nothing() {
    let fixture = Fixture::new();
    let (mut killed, _) = held_build(&fixture);
    killed.kill().unwrap();
    killed.wait().unwrap();
    let mut next = start(&fixture);
    let mut notes = BufReader::new(next.stderr.take().unwrap()).lines();
    // The first line names the source.
    let first_note = notes.nth(1).unwrap().unwrap();
    std::fs::remove_file(fixture.path("hold")).unwrap();
    let next = Ran::from(next.wait_with_output().unwrap());
    assert!(first_note.starts_with("waiting for"), "{first_note}");
    assert!(next.compiled().plugin_has("kernel"));
}

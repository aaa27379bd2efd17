//! Runs a workflow's jobs here, one after another. Shell steps, our own actions and the workflows that are
//! called are real. Checkouts and artifacts are copies, and a few programs and other people's actions do nothing.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use ggml_harness_vocabulary::yaml;
use serde_json::{Value, json};

use super::expression::{expand, holds, text};
use crate::server::{Server, TOKEN};

/// The repository of ggml-harness, as the project names it.
pub const HOME: &str = "tools/ggml-harness";
const IDLE_PROGRAMS: [&str; 4] = ["apt-get", "cargo", "gh", "rustup"];
const IDLE_ACTIONS: [&str; 4] = [
    "actions/cache/",
    "actions/deploy-pages@",
    "actions/attest-build-provenance@",
    "mamba-org/setup-micromamba@",
];

pub struct Runner<'a> {
    root: PathBuf,
    server: &'a Server,
    /// All that the steps of the last run printed.
    pub log: String,
    /// The repository's variables.
    pub vars: Value,
    github: Value,
}

/// What the steps of one job share.
struct Job {
    env: BTreeMap<String, String>,
    may_write: bool,
}

#[track_caller]
pub fn shell(folder: &Path, script: &str, arguments: &[&dyn AsRef<std::ffi::OsStr>]) -> String {
    let mut command = Command::new("bash");
    command.args(["-eo", "pipefail", "-c", script, "-"]).args(arguments).current_dir(folder);
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), "Test").env(format!("GIT_{role}_EMAIL"), "test@example.com");
    }
    crate::user::expect(&mut command, 0, &[]).trim().to_owned()
}

fn read(path: &Path) -> Value {
    yaml::parse(&path.display().to_string(), &fs::read_to_string(path).unwrap()).unwrap()
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn pairs(text: &str) -> impl Iterator<Item = (String, String)> {
    text.lines()
        .map(|line| line.split_once('=').unwrap())
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
}

/// The inputs that `declared` has, from `given` or else their defaults.
fn inputs(declared: &Value, given: &Value, context: &Value) -> Value {
    assert!(fields(given).all(|(name, _)| declared.get(name).is_some()), "{given} are not all inputs");
    let value =
        |name: &String, input: &Value| given.get(name).cloned().unwrap_or(expand(&input["default"], context));
    fields(declared).map(|(name, input)| (name.clone(), value(name, input))).collect()
}

impl<'a> Runner<'a> {
    /// `root` has the project's repository in `project`. A release of the program under test is put beside it.
    pub fn new(root: &Path, server: &'a Server) -> Self {
        let script = r#"mkdir -p harness shims ggml-harness/bin "server/$3/releases/download/v$4"
            (cd "$1/.." && git ls-files -zco --exclude-standard | tar --null --ignore-failed-read -T - -c) | tar -x -C harness
            bash harness/.github/actions/setup/revision.sh >ggml-harness/revision
            ln -sf "$2" ggml-harness/bin/ggml-harness
            tar -czf "server/$3/releases/download/v$4/ggml-harness-Linux-X64.tar.gz" ggml-harness"#;
        let (program, version) = (env!("CARGO_BIN_EXE_ggml-harness"), env!("CARGO_PKG_VERSION"));
        shell(root, script, &[&env!("CARGO_MANIFEST_DIR"), &program, &HOME, &version]);
        let idle = IDLE_PROGRAMS.map(|name| (name, r#"echo "${0##*/}" "$@""#));
        for (name, body) in idle.into_iter().chain([("sudo", r#"exec env "$@""#)]) {
            fs::write(root.join("shims").join(name), format!("#!/bin/sh\n{body}\n")).unwrap();
            fs::set_permissions(root.join("shims").join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        Self { root: root.to_owned(), server, log: String::new(), vars: Value::Null, github: Value::Null }
    }

    /// Runs a workflow of the project at `commit`, and gives whether it passed. Only a `workflow_run` sees
    /// the artifacts of the run before.
    pub fn run(&mut self, file: &str, event_name: &str, event: Value, commit: &str) -> bool {
        if event_name != "workflow_run" {
            shell(&self.root, "rm -rf artifacts; mkdir artifacts", &[]);
        }
        self.github = json!({
            "event_name": event_name, "event": event, "sha": commit, "repository": "owner/name", "token": TOKEN,
            "server_url": format!("file://{}", self.root.join("server").display()).replace(' ', "%20"),
            "workspace": self.root.join("workspace"),
        });
        self.log.clear();
        let workflow = read(&self.root.join("project/.github/workflows").join(file));
        let given = inputs(&workflow["on"][event_name]["inputs"], &Value::Null, &Value::Null);
        self.workflow(&workflow, given)
    }

    fn workflow(&mut self, workflow: &Value, inputs: Value) -> bool {
        let (mut done, mut waiting) = (json!({}), Vec::from_iter(fields(&workflow["jobs"])));
        let needs = |job: &Value| match &job["needs"] {
            Value::Array(names) => names.iter().map(text).collect(),
            one => Vec::from_iter(one.as_str().map(str::to_owned)),
        };
        while let Some(next) =
            waiting.iter().position(|(_, job)| needs(job).iter().all(|it| done.get(it).is_some()))
        {
            let (name, job) = waiting.remove(next);
            let needs: Value =
                needs(job).into_iter().map(|name| (name.clone(), done[name].clone())).collect();
            let has_passed = fields(&needs).all(|(_, need)| need["result"] == "success");
            let context =
                json!({ "github": self.github, "inputs": inputs, "needs": needs, "vars": self.vars });
            done[name] = match holds(&job["if"], &context, has_passed) {
                true => self.job(workflow, job, context),
                false => json!({ "result": "skipped" }),
            };
        }
        assert!(waiting.is_empty());
        fields(&done).all(|(_, job)| job["result"] != "failure")
    }

    fn job(&mut self, workflow: &Value, job: &Value, mut context: Value) -> Value {
        let result = |passed| if passed { "success" } else { "failure" };
        if let Some(called) = job["uses"].as_str() {
            let file = called.split('@').next().unwrap().rsplit('/').next().unwrap();
            let called = read(&self.root.join("harness/.github/workflows").join(file));
            let given =
                inputs(&called["on"]["workflow_call"]["inputs"], &expand(&job["with"], &context), &context);
            return json!({ "result": result(self.workflow(&called, given)) });
        }
        let legs = expand(&job["strategy"]["matrix"]["include"], &context);
        assert_ne!(legs, json!([]), "GitHub refuses an empty matrix");
        let mut passed = true;
        for (index, leg) in legs.as_array().unwrap_or(&vec![Value::Null]).iter().enumerate() {
            (context["matrix"], context["strategy"]) = (leg.clone(), json!({ "job-index": index }));
            context["runner"] = json!({ "os": "Linux", "arch": "X64", "temp": self.root.join("temp") });
            let machine = expand(&job["runs-on"], &context);
            assert!(
                [json!("ubuntu-24.04"), json!(["ubuntu-24.04"])].contains(&machine),
                "this is not {machine}"
            );
            let mut state = self.fresh_machine(job);
            for env in [&workflow["env"], &job["env"]].map(|env| expand(env, &context)) {
                state.env.extend(fields(&env).map(|(name, value)| (name.clone(), text(value))));
            }
            passed &= self.steps(&job["steps"], &mut context, &mut state);
        }
        json!({ "result": result(passed), "outputs": expand(&job["outputs"], &context) })
    }

    /// The project's checkout is set aside and not removed, so that its files keep their dates.
    fn fresh_machine(&self, job: &Value) -> Job {
        let script = "if [ -d workspace/.git ]; then mv workspace checkout; fi; rm -rf workspace temp; mkdir workspace temp";
        shell(&self.root, script, &[]);
        let cache = std::env::var_os("REHEARSAL_CACHE").unwrap_or(crate::common::CACHE.into());
        fs::create_dir_all(&cache).unwrap();
        symlink(cache, self.root.join("temp/ggml-harness-cache")).unwrap();
        let path = |name: &str| self.root.join(name).display().to_string();
        let env = [
            ("PATH", format!("{}:{}", path("shims"), std::env::var("PATH").unwrap())),
            ("GITHUB_API_URL", self.server.url.clone()),
            ("GITHUB_SERVER_URL", text(&self.github["server_url"])),
            ("GITHUB_REPOSITORY", text(&self.github["repository"])),
            ("GITHUB_SHA", text(&self.github["sha"])),
            ("GITHUB_STEP_SUMMARY", path("temp/summary")),
            ("GIT_CONFIG_SYSTEM", path("temp/gitconfig")),
            ("RUNNER_TEMP", path("temp")),
            ("RUNNER_OS", "Linux".to_owned()),
            ("RUNNER_ARCH", "X64".to_owned()),
        ];
        let may_write = fields(&job["permissions"]).any(|(_, access)| access == "write");
        Job { env: env.map(|(name, value)| (name.to_owned(), value)).into(), may_write }
    }

    fn steps(&mut self, steps: &Value, context: &mut Value, job: &mut Job) -> bool {
        let mut passed = true;
        context["steps"] = json!({});
        for step in steps.as_array().unwrap() {
            let (mut outcome, mut outputs) = ("skipped", json!({}));
            context["env"] = json!(job.env);
            context["job"] = json!({ "status": if passed { "success" } else { "failure" } });
            if holds(&step["if"], context, passed) {
                let step = expand(step, context);
                let succeeded = match step["uses"].as_str() {
                    Some(action) => self.action(action, &step["with"], context, job),
                    None => self.script(&step, job, &mut outputs),
                };
                (outcome, passed) = if succeeded { ("success", passed) } else { ("failure", false) };
            }
            context["steps"][text(&step["id"])] = json!({ "outcome": outcome, "outputs": outputs });
        }
        passed
    }

    fn script(&mut self, step: &Value, job: &mut Job, outputs: &mut Value) -> bool {
        let mut command = Command::new("bash");
        command.args(["-eo", "pipefail", "-c", &format!("exec 2>&1\n{}", text(&step["run"]))]);
        command.current_dir(self.root.join("workspace").join(text(&step["working-directory"])));
        command.env_remove("GH_TOKEN").env_remove("GITHUB_TOKEN").envs(&job.env);
        command.envs(fields(&step["env"]).map(|(name, value)| (name, text(value))));
        let files = ["GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH"].map(|name| {
            let file = self.root.join("temp").join(name);
            fs::write(&file, "").unwrap();
            command.env(name, &file);
            file
        });
        let requests = self.server.state().log.len();
        let output = command.output().unwrap();
        assert!(
            job.may_write || self.server.state().log.len() == requests,
            "a job with no permission called GitHub"
        );
        let printed = String::from_utf8_lossy(&output.stdout);
        println!("$ {}\n{printed}", text(&step["run"]).lines().next().unwrap());
        self.log += &printed;
        let [given, env, paths] = files.map(|file| fs::read_to_string(file).unwrap());
        *outputs = pairs(&given).collect();
        job.env.extend(pairs(&env));
        paths.lines().for_each(|path| job.env.get_mut("PATH").unwrap().insert_str(0, &format!("{path}:")));
        output.status.success()
    }

    fn action(&mut self, action: &str, with: &Value, context: &Value, job: &mut Job) -> bool {
        let workspace = self.root.join("workspace");
        let (path, artifacts) = (workspace.join(text(&with["path"])), self.root.join("artifacts"));
        let copy = |from: &Path, to: &Path| {
            let script = r#"mkdir -p "$2"; if [ -d "$1" ]; then cp -R "$1/." "$2"; elif [ -e "$1" ]; then cp "$1" "$2"; fi"#;
            shell(&self.root, script, &[&from, &to]);
        };
        match action.split('@').next().unwrap() {
            "actions/checkout" if with.get("repository").is_some() => copy(&self.root.join("harness"), &path),
            "actions/checkout" => {
                let script = r#"if [ -d checkout ]; then rmdir workspace; mv checkout workspace; fi; cd workspace
                    git init -q; rm -f .git/shallow; git fetch -q $2 "file://$PWD/../project" "$1"
                    git checkout -qf "$1"; git clean -qffdx"#;
                let depth = with.get("fetch-depth").map_or("1".to_owned(), text);
                let depth = if depth == "0" { String::new() } else { format!("--depth={depth}") };
                shell(&self.root, script, &[&text(&self.github["sha"]), &depth]);
            }
            "actions/upload-artifact" if path.exists() => copy(&path, &artifacts.join(text(&with["name"]))),
            "actions/upload-artifact" => return with["if-no-files-found"] != "error",
            "actions/upload-pages-artifact" => copy(&path, &artifacts.join("pages")),
            "actions/download-artifact" => {
                let wanted = text(with.get("name").unwrap_or(&with["pattern"]));
                let all =
                    artifacts.read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
                let found =
                    Vec::from_iter(all.filter(|it| ggml_harness_vocabulary::suggest::fits(&wanted, "*", it)));
                // A lone artifact gets no folder of its own.
                let is_flat = found.len() == 1 || with["merge-multiple"] == true;
                found
                    .iter()
                    .for_each(|it| copy(&artifacts.join(it), &path.join(if is_flat { "" } else { it })));
                return !found.is_empty() || with.get("name").is_none();
            }
            local if local.starts_with("./") => {
                let action = read(&workspace.join(local).join("action.yml"));
                job.env.insert("GITHUB_ACTION_PATH".to_owned(), workspace.join(local).display().to_string());
                let mut inner = context.clone();
                inner["inputs"] = inputs(&action["inputs"], with, context);
                assert!(!job.may_write || text(&inner["inputs"]["trust-cache"]) == "false");
                return self.steps(&action["runs"]["steps"], &mut inner, job);
            }
            _ => assert!(
                IDLE_ACTIONS.iter().any(|idle| action.starts_with(idle)),
                "the rehearsal has no {action}"
            ),
        }
        true
    }
}

//! The commands that need no AWS, as a user runs them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;

const HEADER: &str = "name: demo\nregion: eu-west-1\nversion: 1.36\n";

struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

fn eksmith(dir: &Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_eksmith"));
    command.args(args.split(' ')).current_dir(dir).env_clear();
    command
}

fn run(dir: &Path, args: &str, stdin: impl Into<Vec<u8>>) -> Ran {
    let output = assert_cmd::Command::from_std(eksmith(dir, args)).write_stdin(stdin).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn pipe(args: &str, body: &str) -> Ran {
    run(tempdir().unwrap().path(), &format!("{args} -f -"), format!("{HEADER}{body}"))
}

#[test]
fn init_writes_a_valid_spec_and_never_overwrites() {
    let dir = tempdir().unwrap();
    let missing = run(dir.path(), "validate", "");
    assert!(missing.status == 2 && missing.stderr.contains("eksmith init"), "{}", missing.stderr);
    assert_eq!(run(dir.path(), "init --name a:b", "").status, 2);
    assert_eq!(run(dir.path(), "init --name shop --region eu-west-2", "").status, 0);
    assert_eq!(run(dir.path(), "init --name other", "").status, 2);
    let ran = run(dir.path(), "validate", "");
    assert_eq!(
        (ran.status, &*ran.stdout, &*ran.stderr),
        (0, "Valid: shop in eu-west-2, with 1 node group.\n", "")
    );
}

#[test]
fn a_fault_is_shown_with_its_place_its_line_and_the_way_out() {
    let ran = pipe("validate", "nodeGroups:\n  a: {tags: {größe: x}, lables: {a: b}}\n");
    let wanted = "\
error[unknown-key]: unknown key `lables`
 --> <stdin>:5:25
  |
5 |   a: {tags: {größe: x}, lables: {a: b}}
  |                         ^^^^^^ nodeGroups.a.lables
  |
  = help: Did you mean `labels`?

Found 1 error.
";
    assert_eq!((ran.status, &*ran.stdout, &*ran.stderr), (2, "", wanted));
}

#[test]
fn findings_come_as_json_too() {
    let ran = pipe("validate --format json", "oidc: perhaps\n");
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let finding = &report["findings"][0];
    assert_eq!((ran.status, &report["valid"], &*ran.stderr), (2, &json!(false), ""));
    assert_eq!(
        json!([finding["code"], finding["path"], finding["line"], finding["column"]]),
        json!(["invalid-value", ["oidc"], 4, 1])
    );
}

#[test]
fn a_spec_cannot_steer_the_terminal() {
    let dir = tempdir().unwrap();
    fs::write(
        dir.path().join("eksmith.yaml"),
        format!("{HEADER}\"a\\e]0;b\\a\\nc\u{202e}\": 1 # \u{9b}2J\n"),
    )
    .unwrap();
    let output = eksmith(dir.path(), "validate").env("CLICOLOR_FORCE", "1").output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(
        said.contains("error")
            && !said.contains("\u{1b}]")
            && !said.contains(['\u{7}', '\u{9b}', '\u{202e}']),
        "{said:?}"
    );
}

#[test]
fn what_is_not_a_spec_gets_one_clear_message() {
    let dir = tempdir().unwrap();
    for (bytes, wanted) in [
        (&b"\xff\xfen\0a\0"[..], "UTF-8"),
        (b"", "`name` is required"),
        (b"a: [\n\n", "not valid YAML"),
        (b"- a", "not a map"),
    ] {
        let ran = run(dir.path(), "validate -f -", bytes);
        assert!(ran.status == 2 && ran.stderr.contains(wanted), "{}", ran.stderr);
    }
}

#[test]
fn the_printed_spec_is_a_spec() {
    let printed = pipe("validate --print", "nodeGroups: {a: {labels: {release: 1.10}}}").stdout;
    assert!(printed.contains("t3.medium") && printed.contains("1.10"), "{printed}");
    assert_eq!(run(tempdir().unwrap().path(), "validate --print -f -", printed.clone()).stdout, printed);
}

#[test]
fn a_script_is_found_beside_its_spec() {
    let dir = tempdir().unwrap();
    fs::create_dir(dir.path().join("sub")).unwrap();
    fs::write(dir.path().join("sub/setup.sh"), "echo hello\r\n").unwrap();
    fs::write(
        dir.path().join("sub/a.yaml"),
        format!("{HEADER}nodeGroups: {{web: {{bootstrap: {{before: {{file: setup.sh}}}}}}}}"),
    )
    .unwrap();
    assert!(run(dir.path(), "userdata web -f sub/a.yaml", "").stdout.contains("echo hello\n"));
    let unknown = run(dir.path(), "userdata wbe -f sub/a.yaml", "");
    assert!(unknown.status == 2 && unknown.stderr.contains("`web`"), "{}", unknown.stderr);
}

#[test]
fn synth_removes_its_own_stale_templates_and_nothing_else() {
    let dir = tempdir().unwrap();
    let out = dir.path().join("out");
    let synth = |groups: &str| {
        run(dir.path(), "synth --out out -f -", format!("{HEADER}nodeGroups: {{{groups}}}")).status
    };
    let manifest =
        || serde_json::from_slice::<Value>(&fs::read(out.join("eksmith.manifest.json")).unwrap()).unwrap();
    assert_eq!(synth("a: , old: "), 0);

    let mut edited = manifest();
    let others = ["eksmith-mine.template.json", "notes.txt"];
    others.iter().for_each(|name| fs::write(out.join(name), "").unwrap());
    edited["stacks"][0]["template"] = json!("notes.txt");
    fs::write(out.join("eksmith.manifest.json"), edited.to_string()).unwrap();
    assert_eq!(synth("a: "), 0);

    let (mut wanted, mut earlier) = (BTreeSet::from(others.map(String::from)), Vec::new());
    for stack in manifest()["stacks"].as_array().unwrap() {
        assert!(stack["after"].as_array().unwrap().iter().all(|name| earlier.contains(name)), "{stack}");
        if stack["part"] == "cluster" {
            assert!(stack["after"].to_string().contains("-network-"), "{stack}");
        }
        earlier.push(stack["name"].clone());
        wanted.insert(stack["template"].as_str().unwrap().into());
    }
    wanted.insert("eksmith.manifest.json".into());
    let found = fs::read_dir(&out).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(found.collect::<BTreeSet<_>>(), wanted);
}

#[test]
fn a_closed_standard_output_is_no_failure() {
    for args in ["schema", "completions zsh", "init -f -"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = eksmith(tempdir().unwrap().path(), args).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{args}");
    }
}

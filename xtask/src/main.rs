//! The project's tasks, run as `cargo xtask TASK`.

mod bench;
mod demo;
mod dist;
mod generate;
mod lint;
mod project;
mod sandbox;
mod test;

use std::process::ExitCode;

use anyhow::Result;

struct Task {
    name: &'static str,
    about: &'static str,
    run: fn(&[String]) -> Result<()>,
}

const TASKS: &[Task] = &[
    Task {
        name: "bench",
        about: "Time eksmith beside its peers; with arguments, only those rows",
        run: bench::run,
    },
    Task {
        name: "demo",
        about: "Create, show and destroy an example cluster in the sandbox",
        run: demo::run,
    },
    Task { name: "dist", about: "Build the release archive, wheel and Lambda package", run: dist::run },
    Task { name: "generate", about: "Rewrite the tables of published AWS data", run: generate::run },
    Task { name: "lint", about: "Check the format and lints of all Rust and Python", run: lint::run },
    Task {
        name: "sandbox",
        about: "Run `-- COMMAND...`, or a shell, against a local AWS",
        run: sandbox::run,
    },
    Task { name: "test", about: "Run every test; with arguments, only pytest with those", run: test::run },
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let name = arguments.first().map_or("help", String::as_str);
    let Some(task) = TASKS.iter().find(|task| task.name == name) else {
        eprintln!("Usage: cargo xtask TASK\n");
        for task in TASKS {
            eprintln!("  {:10}{}", task.name, task.about);
        }
        return if matches!(name, "help" | "--help" | "-h") { ExitCode::SUCCESS } else { ExitCode::from(2) };
    };
    match (task.run)(&arguments[1..]) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use eksmith_core::model::{Pairs, Target};
use eksmith_core::report::kubeconfig::{self, TokenCommand};
use eksmith_deploy::observe;
use tempfile::NamedTempFile;

use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::online::{self, AwsArgs};
use crate::output;
use crate::render::{findings, harmless};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Add the cluster to your kubeconfig, so that kubectl works with no AWS CLI installed
#[derive(Args)]
#[command(after_help = "\
The file is the first in KUBECONFIG, or ~/.kube/config. What it holds is kept, and the cluster becomes its \
current context.

Examples:
  eksmith kubeconfig
  eksmith kubeconfig --profile prod --out prod.kubeconfig")]
pub struct Kubeconfig {
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    aws: AwsArgs,
    /// Add it to this file instead
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    out: Option<PathBuf>,
    /// Print a kubeconfig for this cluster alone, and write no file
    #[arg(long, conflicts_with = "out")]
    print: bool,
}

impl Kubeconfig {
    pub fn run(self) -> Result<(), Failure> {
        let (cluster, loaded) = self.spec.load()?;
        let live = online::block_on(async {
            Ok(observe::control_plane(&self.aws.connect(&cluster.target.region).await, &cluster).await?)
        })?;
        let live = live.map_err(|refusal| findings::refuse(&loaded, refusal))?;
        let command = self.token_command(&cluster.target)?;
        let merge = |text: &str| kubeconfig::merge(text, &live, &command);
        if self.print {
            return output::data(merge("").map_err(Failure::Run)?);
        }
        let path = self.out.or_else(usual_file).ok_or_else(|| {
            Failure::Input("there is no home directory to keep a kubeconfig in. Pass --out FILE".into())
        })?;
        rewrite(&path, merge)?;
        output::note(harmless(&format!("The current context of {} is now {}", path.display(), live.arn)));
        Ok(())
    }

    fn token_command(&self, target: &Target) -> Result<TokenCommand, Failure> {
        let program = executable().and_then(|path| path.into_os_string().into_string().ok());
        let program =
            program.ok_or_else(|| Failure::Run("cannot tell where the eksmith executable is".into()))?;
        let mut args =
            Vec::from(["token", "--cluster", &target.name, "--region", &target.region.0].map(String::from));
        args.extend(self.aws.profile.iter().map(|profile| format!("--profile={profile}")));
        // Kept as a variable, since keys in the environment come before that and not before the flag.
        let profile =
            env::var("AWS_PROFILE").ok().filter(|name| !name.is_empty() && self.aws.profile.is_none());
        Ok(TokenCommand {
            program,
            args,
            env: Pairs::from_iter(profile.map(|name| ("AWS_PROFILE".into(), name))),
        })
    }
}

/// By way of PATH if that leads here, since package managers keep such a link through their upgrades.
fn executable() -> Option<PathBuf> {
    let real = env::current_exe().ok()?;
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut on_path = env::split_paths(&folders).filter_map(|folder| Some(folder.join(real.file_name()?)));
    let link = on_path.find(|path| path.is_absolute() && path.canonicalize().is_ok_and(|to| to == real));
    link.or(Some(real))
}

fn usual_file() -> Option<PathBuf> {
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let first = env::split_paths(&listed).find(|path| !path.as_os_str().is_empty());
    first.or_else(|| Some(env::home_dir()?.join(".kube").join("config")))
}

/// Replaces a file in one step with one that only its owner can read. Links to it stay links.
fn rewrite(given: &Path, edit: impl Fn(&str) -> Result<String, String>) -> Result<(), Failure> {
    let shown = given.display();
    let refuse = |why: &str| {
        Failure::Input(format!("{shown} is left as it is: {why}\nMend it, or pass --out FILE or --print."))
    };
    let failed = |error: io::Error| Failure::Run(format!("cannot write {shown}: {error}"));
    if fs::metadata(given).is_ok_and(|found| !found.is_file()) {
        return Err(refuse("it is not a regular file"));
    }
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let path = std::iter::successors(Some(std::path::absolute(given).map_err(failed)?), follow)
        .take(MOST_LINKS)
        .last();
    let path = path.unwrap_or_default();
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder).map_err(failed)?;
    // Two runs at once would lose one's entry. Not every system can lock a folder, and the file is replaced.
    let _turn = File::open(folder).and_then(|folder| folder.lock().map(|()| folder));

    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read.map_err(|error| refuse(&error.to_string()))?,
    };
    let text = edit(&text).map_err(|why| refuse(&why))?;
    let mut new = NamedTempFile::new_in(folder).map_err(failed)?;
    new.write_all(text.as_bytes()).and_then(|()| new.as_file().sync_all()).map_err(failed)?;
    new.persist(&path).map(drop).map_err(|error| failed(error.error))
}

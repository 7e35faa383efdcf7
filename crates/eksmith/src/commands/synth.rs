use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use eksmith_core::cfn::names;
use serde_json::Value;

use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::output;
use crate::render::{counted, manifest};

const MANIFEST: &str = "eksmith.manifest.json";

/// What CloudFormation takes without a bucket.
const INLINE_LIMIT: usize = 51_200;

/// Write the CloudFormation templates, and a manifest of their order and parameters
#[derive(Args)]
#[command(after_help = "\
Example:
  eksmith synth --out templates && cfn-lint templates/*.template.json

Templates that an earlier run wrote there and this one does not are removed. Other files are left alone.")]
pub struct Synth {
    #[command(flatten)]
    spec: SpecArgs,
    /// The directory to write to
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: PathBuf,
}

impl Synth {
    pub fn run(self) -> Result<(), Failure> {
        let (mut stacks, mut templates) = (Vec::new(), BTreeMap::new());
        let (cluster, _) = self.spec.load_with_stacks(&mut |cluster, mut stack| {
            let file = manifest::template_file(&names::stack(&cluster.target, &stack.part, 1));
            let template = std::mem::take(&mut stack.template);
            templates.insert(file, template_text(&template));
            stacks.push(stack);
        })?;
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.out)?;
            let earlier = written_earlier(&self.out);
            // In this order, a run that is cut off leaves no template that the manifest does not list.
            for stale in earlier.iter().filter(|file| !templates.contains_key(*file)) {
                fs::remove_file(self.out.join(stale))
                    .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
            }
            write_if_changed(&self.out.join(MANIFEST), &indented(&manifest::of(&cluster, &stacks)))?;
            templates.iter().try_for_each(|(file, text)| match earlier.contains(file) {
                true => write_if_changed(&self.out.join(file), text),
                false => fs::write(self.out.join(file), text),
            })
        };
        let out = self.out.display();
        write().map_err(|error| Failure::Run(format!("cannot write to {out}: {error}")))?;
        output::note(format!("Wrote {} and {MANIFEST} to {out}.", counted(stacks.len(), "template")));
        Ok(())
    }
}

/// The templates that the directory's manifest lists, as far as they are names that eksmith gives.
fn written_earlier(dir: &Path) -> BTreeSet<String> {
    let manifest =
        fs::read(dir.join(MANIFEST)).ok().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    let stacks = manifest.iter().filter_map(|manifest| manifest["stacks"].as_array()).flatten();
    let is_ours = |file: &&str| {
        let stack = file.strip_suffix(manifest::TEMPLATE_SUFFIX).unwrap_or_default();
        stack.starts_with("eksmith-") && stack.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    stacks.filter_map(|stack| stack["template"].as_str()).filter(is_ours).map(String::from).collect()
}

/// Replacing a file's content makes some file systems wait for the disk, and most runs change few templates.
fn write_if_changed(path: &Path, text: &str) -> io::Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) { Ok(()) } else { fs::write(path, text) }
}

/// Indented, unless only the compact form can be deployed as it is.
fn template_text(template: &Value) -> String {
    let text = indented(template);
    if text.len() <= INLINE_LIMIT { text } else { template.to_string() }
}

fn indented(value: &Value) -> String {
    serde_json::to_string_pretty(value).expect("a JSON value has only text keys") + "\n"
}

//! From a spec's files to a [`Cluster`], with every fault found at once and shown at its line.
//!
//! Each file becomes a tree, the trees merge into one, that is read into the types in `written`, and those
//! resolve to the model, which is then checked.
//!
//! ```
//! let cluster = eksmith_core::spec::parse("{name: shop, region: eu-west-1, version: 1.36, nodeGroups: {web: }}");
//! assert_eq!(cluster.unwrap().node_groups["web"].size.max, 4);
//! ```

mod cascade;
pub mod limits;
mod merge;
mod read;
mod resolve;
pub mod shape;

#[cfg(test)]
mod tests;
pub(crate) mod tree;
mod values;
mod written;
pub(crate) mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use self::read::{Read, Reader};
use self::resolve::Resolver;
use self::tree::Node;
use crate::cfn::Stack;
use crate::check;
use crate::finding::reading::{FOREIGN_FORMAT, SYNTAX};
use crate::finding::{Finding, Span};
use crate::model::Cluster;

/// One file of a spec.
#[derive(Clone, Debug)]
pub struct Source {
    /// What messages call it.
    pub name: String,
    /// The file's YAML. It may have a byte order mark and CRLF line ends.
    pub text: String,
    /// What paths in it are relative to.
    pub dir: PathBuf,
}

/// Reads a file that a spec names, such as a script.
pub type ReadFile<'a> = &'a dyn Fn(&Path) -> io::Result<String>;

/// Takes one stack of a cluster.
pub type OnStack<'a> = &'a mut dyn FnMut(&Cluster, Stack);

/// A spec, and all that was found wrong with it.
#[derive(Debug)]
pub struct Loaded {
    /// The files, without byte order marks and with LF line ends. Spans are offsets into these.
    pub sources: Vec<Source>,
    /// Absent if any finding is an error.
    pub cluster: Option<Cluster>,
    /// In the order of the files' lines.
    pub findings: Vec<Finding>,
    merged: Option<Node>,
}

/// Reads and merges the files, later ones over earlier ones, and runs every check that needs no AWS.
pub fn load(sources: Vec<Source>, read_file: ReadFile) -> Loaded {
    load_with_stacks(sources, read_file, &mut |_, _| {})
}

/// Like [`load`], and hands on each of [`crate::synth::stacks`], which the checks have to make anyway. They are
/// complete and fit for use only if [`Loaded::cluster`] turns out to be there.
pub fn load_with_stacks(mut sources: Vec<Source>, read_file: ReadFile, on_stack: OnStack) -> Loaded {
    sources.iter_mut().for_each(|source| source.text = normalised(std::mem::take(&mut source.text)));
    let mut findings = Vec::new();
    let trees: Vec<_> =
        sources.iter().enumerate().map(|(file, source)| root(file, source, &mut findings)).collect();
    let faults: Vec<_> = trees.iter().filter_map(|tree| tree.as_ref().err()).cloned().collect();
    let merged = faults.is_empty().then(|| merge::merge(trees.into_iter().flatten().flatten().collect()));
    let merged = merged.and_then(|merged| merged.map_err(|fault| findings.push(fault)).ok());
    findings.extend(faults);
    let cluster = merged.as_ref().map(|tree| resolve(tree, &sources, read_file, on_stack, &mut findings));
    let cluster = cluster.filter(|_| !findings.iter().any(Finding::is_error));
    let mut loaded = Loaded { sources, cluster, findings: Vec::new(), merged };
    loaded.findings = loaded.arrange(findings);
    loaded
}

/// Loads a spec that is one text and names no file. Gives the errors, and drops the warnings.
pub fn parse(text: &str) -> Result<Cluster, Vec<Finding>> {
    let source = Source { name: "spec".into(), text: text.into(), dir: PathBuf::new() };
    let loaded =
        load(vec![source], &|_| Err(io::Error::other("this spec is text alone, with no files beside it")));
    loaded.cluster.ok_or_else(|| loaded.findings.into_iter().filter(Finding::is_error).collect())
}

/// The JSON Schema of a spec file, for editors.
pub fn schema() -> serde_json::Value {
    shape().schema()
}

/// Every key of a spec, with its form and its description.
pub fn shape() -> shape::Shape {
    written::Spec::shape()
}

impl Loaded {
    /// Where a finding's setting was written, be that in `defaults` or in a later file.
    pub fn locate(&self, finding: &Finding) -> Option<Span> {
        let by_path = || self.merged.as_ref().map(|tree| tree.locate(&finding.path));
        finding.span.or_else(by_path).filter(|span| span.file < self.sources.len())
    }

    /// Puts findings in the order of the files' lines, and keeps at most [`limits::FINDINGS`], errors first.
    /// A fault in a line that several groups share, by `defaults` or an anchor, is kept for the first alone.
    pub fn arrange(&self, findings: Vec<Finding>) -> Vec<Finding> {
        let (mut first_owner, mut seen, mut placed) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
        for finding in findings {
            let span = self.locate(&finding);
            let keys = &finding.path.0;
            let owner = keys.get(1).filter(|_| keys[0] == "nodeGroups").cloned();
            let is_first = *first_owner.entry((finding.code.id, span)).or_insert(owner.clone()) == owner
                // Each of these names other pods, whatever line it points at.
                || crate::finding::workloads::ALL.contains(&finding.code);
            if (is_first || span.is_none()) && seen.insert((finding.code.id, span, finding.message.clone())) {
                placed.push((span, finding));
            }
        }
        placed.sort_by_key(|(span, finding)| (finding.code.severity, *span));
        placed.truncate(limits::FINDINGS);
        placed.sort_by_key(|(span, _)| *span);
        placed.into_iter().map(|(_, finding)| finding).collect()
    }
}

/// Text as it is whichever editor saved it: no byte order mark, and LF line ends.
pub(crate) fn normalised(text: String) -> String {
    if !text.starts_with('\u{feff}') && !text.contains('\r') {
        return text;
    }
    // A file that was converted twice has two CRs before each LF.
    let lines: Vec<_> =
        text.trim_start_matches('\u{feff}').split('\n').map(|line| line.trim_end_matches('\r')).collect();
    lines.join("\n")
}

/// The one map that a file holds. An empty file has none, and changes nothing.
fn root(file: usize, source: &Source, findings: &mut Vec<Finding>) -> Result<Option<Node>, Finding> {
    let foreign = |span, what: &str| {
        let help = format!("Convert it: `eksmith import {} > imported.yaml`", source.name);
        yaml::fault(FOREIGN_FORMAT, span, format!("this is {what}, not an eksmith spec")).help(help)
    };
    if source.name.ends_with(".tf") || source.name.ends_with(".tfvars") {
        return Err(foreign(Span { file, start: 0, end: 0 }, "a Terraform file"));
    }
    let mut documents = yaml::documents(file, &source.text, findings)?.into_iter();
    let Some(root) = documents.next() else { return Ok(None) };
    let marks_eksctl = |node: &&Node| {
        node.text().is_some_and(|text| text.starts_with("eksctl.io/") || text == "ClusterConfig")
    };
    if let Some(mark) = ["apiVersion", "kind"].into_iter().filter_map(|key| root.get(key)).find(marks_eksctl)
    {
        return Err(foreign(mark.span, "an eksctl file"));
    }
    if let Some(second) = documents.next() {
        let finding =
            yaml::fault(SYNTAX, second.span, "a second document starts here, and a spec file holds one");
        return Err(finding.help("Put it in a file of its own. To merge the two, give `-f` twice."));
    }
    if root.entries().is_none() {
        let finding = yaml::fault(SYNTAX, root.span, "the file is not a map of settings");
        return Err(finding.help("A spec starts with keys such as `name: shop`. `eksmith init` writes one."));
    }
    Ok(Some(root))
}

/// The model, which holds stand-ins if any finding is an error.
fn resolve(
    tree: &Node,
    sources: &[Source],
    read_file: ReadFile,
    on_stack: OnStack,
    findings: &mut Vec<Finding>,
) -> Cluster {
    let mut reader = Reader::default();
    let spec = written::Spec::read(tree, &mut reader).unwrap_or_default();
    let mut resolver = Resolver::new(sources, read_file);
    let cluster = resolver.cluster(spec);
    findings.extend(reader.findings);

    let mut unread = cascade::Unread::default();
    unread.extend(reader.unread);
    findings.extend(resolver.findings.into_iter().filter(|finding| !unread.explains(finding)));
    unread.extend(resolver.unread);
    let mut checked = check::offline(&cluster);
    // Templates are made only of a model that has passed its checks.
    if !checked.iter().any(Finding::is_error) {
        checked.extend(check::templates(&cluster, &mut |stack| on_stack(&cluster, stack)));
    }
    findings.extend(checked.into_iter().filter(|finding| !unread.explains(finding)));
    cluster
}

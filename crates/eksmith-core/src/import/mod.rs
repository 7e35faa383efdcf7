//! Makes a spec from another tool's file, and lists all that it could not carry over.
//!
//! ```
//! use eksmith_core::import::{Options, import};
//!
//! let file = "{apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig, metadata: {name: shop, region: eu-west-1}}";
//! let imported = import("cluster.yaml", file, &Options::default(), &|path| std::fs::read_to_string(path))?;
//! assert!(imported.is_complete());
//! assert!(imported.spec.contains("name: shop"));
//! # Ok::<(), eksmith_core::import::Error>(())
//! ```

mod component;
mod context;
mod document;
mod eksctl;
mod foreign;
mod hcl;
mod node;
mod placeholder;
mod remark;
mod terraform;
mod writer;
mod yaml;

use std::collections::BTreeMap;
use std::path::PathBuf;

use self::context::Context;
use self::document::{Doc, DocValue};
pub use self::remark::{Remark, RemarkKind};
use crate::finding::KeyPath;
use crate::spec::{self, ReadFile, Source};

/// What the user adds to the file.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Import just the node groups, for a cluster that keeps running, under this owner.
    pub attach: Option<String>,
    /// Takes the place of the file's region.
    pub region: Option<String>,
    /// Values for `${NAME}`, for Terraform's `var.NAME`, and for the parameters of the component's stack.
    pub values: BTreeMap<String, String>,
}

/// A spec made from another tool's file.
#[derive(Clone, Debug)]
pub struct Imported {
    /// YAML, with the remarks as a comment at the top.
    pub spec: String,
    /// By kind, and then by line.
    pub remarks: Vec<Remark>,
}

impl Imported {
    /// Whether the spec is valid and means all that the source does.
    pub fn is_complete(&self) -> bool {
        self.remarks.iter().all(|remark| remark.kind == RemarkKind::Note)
    }
}

/// Why a file gives no spec at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The file is not valid YAML or HCL.
    #[error("line {line}: {message}")]
    Syntax {
        /// Where the parser stopped, from 1.
        line: usize,
        /// What the parser says.
        message: String,
    },
    /// The file parses, but is not one of the formats that can be imported.
    #[error(
        "this is none of the formats that can be imported: an eksctl ClusterConfig, the inputs of the Terraform \
         module aws-eks-unmanaged-node-group, or the configuration of the cfndsl component eks-cluster"
    )]
    UnknownFormat,
}

const TOP_KEYS: [&str; 17] = [
    "name",
    "region",
    "version",
    "attach",
    "tags",
    "oidc",
    "autoscaler",
    "drainer",
    "autoMode",
    "network",
    "controlPlane",
    "access",
    "addons",
    "serviceAccounts",
    "fargateProfiles",
    "defaults",
    "nodeGroups",
];

/// Imports `text`, whose format it tells by itself. `read_file` gets the files that the text names.
pub fn import(name: &str, text: &str, options: &Options, read_file: ReadFile) -> Result<Imported, Error> {
    let context = Context::new(options, read_file);
    let mut remarks = Vec::new();
    let mut spec = translate(name, &spec::normalised(text.into()), &context, &mut remarks)?;
    remarks.extend(context.into_remarks());
    spec.carry("attach.owner", options.attach.as_deref());

    let whole = spec.clone();
    if let Some(Doc { value: DocValue::Map(mut groups), .. }) = spec.remove("nodeGroups") {
        spec.set(
            "defaults",
            document::lift(&mut groups.iter_mut().map(|(_, group)| group).collect::<Vec<_>>()),
        );
        spec.set("nodeGroups", DocValue::Map(groups));
    }
    spec.order(&TOP_KEYS);
    let body = writer::write(&spec);

    let mut placeholders = Vec::new();
    placeholder::list(&spec, &KeyPath::default(), None, &mut placeholders);
    remarks.extend(refusals(&body, &spec, &whole, !placeholders.is_empty()));
    remarks.extend(placeholders);
    remarks.sort();
    remarks.dedup();
    Ok(Imported { spec: heading(name, &remarks) + &body, remarks })
}

fn translate(name: &str, text: &str, context: &Context, remarks: &mut Vec<Remark>) -> Result<Doc, Error> {
    let is_hcl = name.ends_with(".tf") || name.ends_with(".tfvars") || looks_like_hcl(text);
    let mut documents = if is_hcl { vec![hcl::read(text, context)?] } else { yaml::read(text)? };
    documents.iter_mut().for_each(|document| document.rewrite(&mut |text| context.fill(text)));
    let chosen = documents.iter().position(|document| eksctl::recognises(document.at())).unwrap_or(0);
    if documents.is_empty() {
        return Err(Error::UnknownFormat);
    }
    let mut root = documents.remove(chosen);
    let others = documents.iter().map(|other| Some(other.line));
    remarks.extend(others.map(|line| {
        Remark::new(RemarkKind::Lost, line, "", "a spec is made from one document; this is another")
    }));

    let (spec, reason): (_, fn(&str) -> _) = if is_hcl || terraform::recognises_json(root.at()) {
        (terraform::map(root.at(), context).ok_or(Error::UnknownFormat)?, terraform::reason)
    } else if eksctl::recognises(root.at()) {
        (eksctl::map(root.at(), context), eksctl::reason)
    } else if component::recognises(root.at()) {
        component::fill_references(&mut root, context);
        (component::map(root.at(), context), component::reason)
    } else {
        return Err(Error::UnknownFormat);
    };
    root.account("", reason, remarks);
    Ok(spec)
}

/// Whether the first line that is no comment starts an attribute or a block, as no YAML map does.
fn looks_like_hcl(text: &str) -> bool {
    let first =
        text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or("");
    let rest =
        first.trim_start_matches(|character: char| character.is_ascii_alphanumeric() || character == '_');
    first.starts_with('/') || (rest.len() < first.len() && rest.trim_start().starts_with(['=', '{', '"']))
}

/// What the loader refuses in the result, but for placeholders, which are listed as such.
fn refusals(body: &str, lifted: &Doc, whole: &Doc, has_placeholders: bool) -> Vec<Remark> {
    let source = Source { name: "result".into(), text: body.into(), dir: PathBuf::new() };
    let loaded = spec::load(vec![source], &|_| Err(std::io::ErrorKind::NotFound.into()));
    let errors = loaded.findings.iter().filter(|finding| finding.is_error());
    let remarks = errors.filter_map(|finding| {
        let tree = if finding.path.0.first().is_some_and(|key| key == "defaults") { lifted } else { whole };
        let way = finding.path.0.iter().scan(tree, |doc, key| doc.child(key).inspect(|child| *doc = child));
        let way: Vec<&Doc> = way.collect();
        // A placeholder may stand for a whole list, so it accounts for what is wrong with the list too.
        let values = way.last().into_iter().flat_map(|doc| doc.items().iter().chain([*doc]));
        let mut texts = values.filter_map(Doc::as_text).chain([finding.message.as_str()]);
        if has_placeholders && texts.any(|text| placeholder::find(text).is_some()) {
            return None;
        }
        let line = way.iter().rev().find_map(|doc| doc.line.or_else(|| doc.items().first()?.line));
        let message = format!("{}. {}", finding.message.trim_end_matches('.'), finding.help);
        Some(Remark::new(RemarkKind::Refused, line, &finding.path.to_string(), &message))
    });
    remarks.collect()
}

fn heading(name: &str, remarks: &[Remark]) -> String {
    let mut heading = format!("# Imported from {}.\n", name.replace(writer::is_unprintable, " "));
    for remark in remarks {
        let line = remark.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        heading.push_str(&format!("#   {line}{remark}\n"));
    }
    heading + "\n"
}

/// A name that a spec takes as a key, made from any text.
fn key_from(text: &str, fallback: &str) -> String {
    let words =
        text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let key = words.collect::<Vec<_>>().join("-").to_lowercase();
    if key.is_empty() { fallback.into() } else { key }
}

#[cfg(test)]
mod tests;

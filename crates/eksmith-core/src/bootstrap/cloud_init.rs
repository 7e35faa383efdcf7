//! Turns the user's scripts and `cloudInit` document into parts of ours.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::mime::{self, MimePart};
use super::node_setup::mended;

pub(super) const SCRIPT: &str = "text/x-shellscript";
pub(super) const NODE_CONFIG: &str = "application/node.eks.aws";
const CLOUD_CONFIG: &str = "text/cloud-config";

/// The first lines by which cloud-init knows a document, each before any that is a prefix of it. From
/// canonical/cloud-init, `INCLUSION_TYPES_MAP` in cloudinit/handlers.
const FIRST_LINES: [(&str, &str); 8] = [
    ("#!", SCRIPT),
    ("#cloud-boothook", "text/cloud-boothook"),
    ("#cloud-config-archive", "text/cloud-config-archive"),
    ("#cloud-config-jsonp", "text/cloud-config-jsonp"),
    ("#cloud-config", CLOUD_CONFIG),
    ("#include-once", "text/x-include-once-url"),
    ("#include", "text/x-include-url"),
    ("## template: jinja", "text/jinja2"),
];

/// `script` with an interpreter line, without which it cannot be executed.
pub(super) fn executable(script: &str) -> String {
    let trimmed = script.trim_start();
    if trimmed.starts_with("#!") { trimmed.into() } else { format!("#!/bin/bash\n{script}") }
}

/// The parts of `document`, or what is wrong with it. They come flat, since nodeadm reads no nested ones. See
/// awslabs/amazon-eks-ami, nodeadm/internal/configprovider/mime.go.
pub(super) fn parts(document: &str) -> Result<Vec<MimePart>, String> {
    if mime::is_document(document) {
        return mime::read(document.trim_start())?.into_iter().map(made_ready).collect();
    }
    Ok(vec![made_ready(MimePart::new("text/plain", document))?])
}

fn made_ready(part: MimePart) -> Result<MimePart, String> {
    let Ok(text) = str::from_utf8(&part.body) else { return Ok(part) };
    let text = mended(text);
    let declared = FIRST_LINES.iter().find(|(start, _)| text.trim_start().starts_with(start));
    let media_type = match part.media_type.as_str() {
        "text/plain" => declared.map_or(CLOUD_CONFIG, |(_, media_type)| media_type),
        named => named,
    };
    let (media_type, body) = match media_type {
        CLOUD_CONFIG => {
            let options = serde_saphyr::options! { ignore_binary_tag_for_string: true, with_snippet: false };
            let keys: BTreeMap<String, IgnoredAny> = serde_saphyr::from_str_with_options(&text, options)
                .map_err(|error| format!("it is not a cloud-config mapping: {error}"))?;
            match declared {
                _ if keys.contains_key("apiVersion") => (NODE_CONFIG, text),
                Some(_) => (CLOUD_CONFIG, text),
                None => (CLOUD_CONFIG, format!("#cloud-config\n{text}")),
            }
        }
        script if script.starts_with(SCRIPT) => (script, executable(&text)),
        other => (other, text),
    };
    Ok(MimePart { merge_type: part.merge_type.clone(), ..MimePart::new(media_type, body) })
}

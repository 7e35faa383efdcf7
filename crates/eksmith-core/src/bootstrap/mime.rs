//! Writes and reads multipart documents. The boundary is fixed, since new bytes mean new nodes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::quote;

const BOUNDARY: &str = "==EKSMITH==";
/// The boundary that EKS is assumed to use in the document that it merges ours into.
const EKS_BOUNDARY: &str = "//";
const DEEPEST: usize = 8;

/// One leaf of a document.
pub(super) struct MimePart {
    pub media_type: String,
    /// How cloud-init merges this part with earlier ones.
    pub merge_type: Option<String>,
    pub body: Vec<u8>,
}

impl MimePart {
    pub fn new(media_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { media_type: media_type.into(), merge_type: None, body: body.into() }
    }
}

/// Whether `text` can stand in a part without an encoding.
pub(super) fn is_plain(text: &str) -> bool {
    let mut dashed = text.lines().filter_map(|line| line.strip_prefix("--"));
    quote::is_plain(text) && !dashed.any(|rest| rest.starts_with(BOUNDARY) || rest.starts_with(EKS_BOUNDARY))
}

/// The document of `parts`, or nothing if there are none. The form is that of EKS User Guide, "Customize
/// managed nodes with launch templates".
pub(super) fn write(parts: &[MimePart]) -> String {
    if parts.is_empty() {
        return String::new();
    }
    let mut document =
        format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\n\n");
    for MimePart { media_type, merge_type, body } in parts {
        let (encoding, body) = match str::from_utf8(body) {
            Ok(text) if is_plain(text) => ("", text.into()),
            Ok(_) => ("; charset=\"utf-8\"\nContent-Transfer-Encoding: base64", quote::base64_lines(body)),
            Err(_) => ("\nContent-Transfer-Encoding: base64", quote::base64_lines(body)),
        };
        let merge = merge_type.as_ref().map(|how| format!("\nMerge-Type: {how}")).unwrap_or_default();
        document += &format!("--{BOUNDARY}\nContent-Type: {media_type}{encoding}{merge}\n\n{body}\n");
    }
    document + &format!("--{BOUNDARY}--\n")
}

/// Whether `text` starts with the headers of a MIME document.
pub(super) fn is_document(text: &str) -> bool {
    let name = text.trim_start().split(':').next().unwrap_or_default().to_lowercase();
    ["mime-version", "content-type", "content-transfer-encoding"].contains(&name.as_str())
}

/// The leaves of a document with LF line ends, or what is wrong with it.
pub(super) fn read(document: &str) -> Result<Vec<MimePart>, String> {
    leaves(document, 0)
}

fn leaves(document: &str, depth: usize) -> Result<Vec<MimePart>, String> {
    if depth > DEEPEST {
        return Err(format!("parts are nested more than {DEEPEST} deep"));
    }
    let (head, body) = match document.strip_prefix('\n') {
        Some(body) => ("", body),
        None => document.split_once("\n\n").ok_or("no blank line follows a block of headers")?,
    };
    let head = head.replace("\n\t", " ").replace("\n ", " ");
    let headers = head.lines().map(|line| {
        let header = line.split_once(':').filter(|(name, _)| {
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
                && quote::is_plain(&line.to_ascii_lowercase())
        });
        header.ok_or_else(|| format!("`{line}` stands among headers, with no blank line before it"))
    });
    let headers: Vec<(&str, &str)> = headers.collect::<Result<_, _>>()?;
    let header = |wanted: &str| {
        headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
    };

    let mut content_type = header("Content-Type").unwrap_or("text/plain").split(';').map(str::trim);
    let media_type = content_type.next().unwrap_or_default().to_lowercase();
    if media_type.starts_with("multipart/") {
        let mut parameters = content_type.filter_map(|parameter| parameter.split_once('='));
        let boundary = parameters.find(|(name, _)| name.eq_ignore_ascii_case("boundary"));
        let boundary = boundary.ok_or("a multipart document names no boundary")?.1.trim_matches('"');
        let nested = sections(body, boundary)?.into_iter().map(|section| leaves(&section, depth + 1));
        return Ok(nested.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect());
    }
    let body = match header("Content-Transfer-Encoding").unwrap_or("8bit").to_lowercase().as_str() {
        "7bit" | "8bit" | "binary" => body.into(),
        "base64" => BASE64_STANDARD
            .decode(body.split_whitespace().collect::<String>())
            .map_err(|_| format!("a {media_type} part is not the base64 that its header says"))?,
        other => return Err(format!("a part is encoded as {other}; only base64 and plain text are read")),
    };
    let merge_type = header("Merge-Type").or(header("X-Merge-Type")).map(String::from);
    Ok(vec![MimePart { media_type, merge_type, body }])
}

/// What stands between the boundaries of a multipart body.
fn sections(body: &str, boundary: &str) -> Result<Vec<String>, String> {
    let mut sections: Vec<Vec<&str>> = Vec::new();
    for line in body.split('\n') {
        match line.trim_end().strip_prefix("--").and_then(|rest| rest.strip_prefix(boundary)) {
            Some("") => sections.push(Vec::new()),
            Some("--") if sections.is_empty() => return Err(format!("no part starts with `--{boundary}`")),
            Some("--") => return Ok(sections.iter().map(|lines| lines.join("\n")).collect()),
            _ => sections.last_mut().into_iter().for_each(|lines| lines.push(line)),
        }
    }
    Err(format!("the closing line `--{boundary}--` is missing"))
}

//! The forms of names and ids.

use super::spec::SpecChecks;
use crate::finding::KeyPath;
use crate::finding::offline::{INVALID_ID, INVALID_NAME};
use crate::suggest::quoted;

/// What a kind of name may consist of.
pub struct Form {
    longest: usize,
    /// Allowed beside letters and digits.
    marks: &'static str,
    lower_case: bool,
    starts_plain: bool,
    ends_plain: bool,
}

const fn any_order(longest: usize, marks: &'static str) -> Form {
    Form { longest, marks, lower_case: false, starts_plain: false, ends_plain: false }
}

/// Clusters, and here also Fargate profiles. EKS API Reference, "CreateCluster".
pub const CLUSTER: Form = Form { starts_plain: true, ..any_order(100, "-_") };
/// Node groups, and the label of an attached spec. EKS User Guide, "Customize managed nodes with launch
/// templates".
pub const EKS: Form = Form { longest: 63, ..CLUSTER };
/// Add-ons, and a group's name prefix. The form is assumed, since EKS documents none.
pub const ADDON: Form = Form { marks: "-_.", ..CLUSTER };
/// IAM roles. IAM API Reference, "CreateRole".
pub const ROLE: Form = any_order(64, "+=,.@-_");
/// Instance profiles and policies. IAM API Reference, "CreateInstanceProfile" and "PutRolePolicy".
pub const IAM: Form = Form { longest: 128, ..ROLE };
/// A label's value, or its key without the domain. This and the next two are from kubernetes/apimachinery,
/// pkg/util/validation/validation.go.
pub const LABEL: Form = Form { marks: "-_.", ends_plain: true, ..EKS };
pub const NAMESPACE: Form = Form { marks: "-", lower_case: true, ..LABEL };
/// Kubernetes objects, and host names.
pub const DOMAIN: Form = Form { longest: 253, marks: "-.", ..NAMESPACE };

impl Form {
    pub fn fits(&self, name: &str) -> bool {
        let plain = |c: char| c.is_ascii_alphanumeric() && !(self.lower_case && c.is_ascii_uppercase());
        (1..=self.longest).contains(&name.len())
            && name.chars().all(|c| plain(c) || self.marks.contains(c))
            && (!self.starts_plain || name.starts_with(plain))
            && (!self.ends_plain || name.ends_with(plain))
    }

    fn rule(&self) -> String {
        let case = if self.lower_case { "lower-case " } else { "" };
        let ends = match (self.starts_plain, self.ends_plain) {
            (true, true) => ", with a letter or digit at each end",
            (true, false) => ", with a letter or digit first",
            _ => "",
        };
        let marks: Vec<_> = self.marks.chars().map(String::from).collect();
        format!("Use 1 to {} {case}letters, digits and `{}`{ends}.", self.longest, marks.join(" "))
    }
}

pub fn is_account(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the text has the form of a region's name, such as `eu-west-1`.
pub fn is_region(name: &str) -> bool {
    let Some((words, number)) = name.rsplit_once('-') else { return false };
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    name.len() <= 32
        && words.contains('-')
        && words.split('-').all(is_word)
        && number.parse::<u8>().is_ok_and(|n| n.to_string() == number)
}

/// `usual`, unless the text shows a slip that needs other advice.
pub fn way_out(text: &str, usual: String) -> String {
    if text.contains(['$', '<']) || text.contains("{{") {
        "Nothing is interpolated: put the value in place of the placeholder.".into()
    } else {
        usual
    }
}

impl SpecChecks<'_> {
    /// Refuses what is not the name of a container image.
    pub fn image(&mut self, image: Option<&str>, path: KeyPath) {
        let is_reference = |image: &str| {
            !image.is_empty()
                && !image.contains("://")
                && image.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
        };
        if let Some(image) = image.filter(|image| !is_reference(image)) {
            let help = way_out(image, "Write `registry/repository:tag`.".into());
            self.advise(INVALID_NAME, path, format!("{} is not the name of an image", quoted(image)), help);
        }
    }

    /// Refuses a name that does not have this form. In the message, `what` follows "the name of".
    pub fn name(&mut self, name: &str, form: &Form, path: KeyPath, what: &str) {
        if !form.fits(name) {
            let message = format!("{} cannot be the name of {what}", quoted(name));
            self.advise(INVALID_NAME, path, message, way_out(name, form.rule()));
        }
    }

    /// An EC2 name, which may be any printable ASCII. EC2 API Reference, "CreateKeyPair" and
    /// "CreatePlacementGroup".
    pub fn ec2_name(&mut self, name: &str, path: KeyPath, what: &str) {
        if !(1..=255).contains(&name.len()) || !name.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            let message = format!("{} cannot be the name of {what}", quoted(name));
            self.advise(INVALID_NAME, path, message, "Use 1 to 255 ASCII characters.");
        }
    }

    /// An EC2 id: its kind, a hyphen, and 8 or 17 hex digits. EC2 User Guide, "Resource IDs".
    pub fn id(&mut self, id: &str, kind: &str, path: KeyPath) {
        let digits = id.strip_prefix(kind).and_then(|rest| rest.strip_prefix('-')).unwrap_or_default();
        if [8, 17].contains(&digits.len())
            && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        {
            return;
        }
        let help = match kind {
            _ if id.contains(',') => "Write several as a list: `[first, second]`.".into(),
            "ami" if !id.starts_with("ami-") => {
                "Give the image's id, or remove `ami` to use the EKS image.".into()
            }
            _ => format!("An id is `{kind}-` and 17 hex digits, or 8 if it is old."),
        };
        let message = format!("{} is not an id such as `{kind}-0123456789abcdef0`", quoted(id));
        self.advise(INVALID_ID, path, message, way_out(id, help));
    }

    pub fn ids(&mut self, ids: &[String], kind: &str, path: &KeyPath) {
        ids.iter().for_each(|id| self.id(id, kind, path.name(id)));
    }
}

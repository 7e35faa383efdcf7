//! Label selectors and tolerations.

use std::fmt;

use serde::Deserialize;

use crate::model::{Pairs, Taint};

/// One condition on one label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Requirement {
    /// The label's key.
    pub key: String,
    /// How its value is held against `values`.
    pub operator: Operator,
    /// Empty where the operator takes none.
    #[serde(default)]
    pub values: Vec<String>,
}

/// How a [`Requirement`] compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum Operator {
    /// The label has one of the values.
    In,
    /// The label is absent, or has none of the values.
    NotIn,
    /// The label has any value.
    Exists,
    /// The label is absent.
    DoesNotExist,
    /// The label is a greater whole number.
    Gt,
    /// The label is a smaller whole number.
    Lt,
    /// One that is newer than this code. It rules nothing out.
    #[serde(other)]
    Unknown,
}

impl Requirement {
    /// One for each label, which must have just that value.
    pub fn each_of(labels: Pairs) -> impl Iterator<Item = Self> {
        labels.into_iter().map(|(key, value)| Self { key, operator: Operator::In, values: vec![value] })
    }

    /// Whether a label with this value, or without any, meets it.
    pub fn accepts(&self, value: Option<&str>) -> bool {
        let is_listed = || self.values.iter().any(|listed| Some(listed.as_str()) == value);
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => is_listed(),
            Operator::NotIn => !is_listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(label, bound)| label > bound),
            Operator::Lt => numbers().is_some_and(|(label, bound)| label < bound),
            Operator::Unknown => true,
        }
    }
}

/// As `kubectl --selector` takes it.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(","));
        match (self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{key}={values}"),
            (Operator::In, _) => write!(f, "{key} in ({values})"),
            (Operator::NotIn, _) => write!(f, "{key} notin ({values})"),
            (Operator::Exists | Operator::Unknown, _) => write!(f, "{key}"),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
            (Operator::Gt, _) => write!(f, "{key}>{values}"),
            (Operator::Lt, _) => write!(f, "{key}<{values}"),
        }
    }
}

/// Conditions that must all hold. With none, it selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "super::reading::Selector")]
pub struct Selector(pub Vec<Requirement>);

impl Selector {
    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &Pairs) -> bool {
        self.0.iter().all(|requirement| requirement.accepts(labels.get(&requirement.key).map(String::as_str)))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(ToString::to_string)).join(","))
    }
}

/// Conditions on a node that must all hold. With none, it selects no node (API reference, `NodeSelectorTerm`).
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct NodeTerm {
    /// On its labels.
    #[serde(rename = "matchExpressions")]
    pub labels: Vec<Requirement>,
    /// On its name, which is the only field that can be selected.
    #[serde(rename = "matchFields")]
    pub name: Vec<Requirement>,
}

impl fmt::Display for NodeTerm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Selector([self.labels.as_slice(), &self.name].concat()).fmt(f)
    }
}

/// Some pods, and the node label whose value says which of them are together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodTerm {
    /// Absent, it selects no pod (API reference, `PodAffinityTerm`).
    pub selector: Option<Selector>,
    /// The namespaces that it names, or else the pod's own.
    pub namespaces: Vec<String>,
    /// Further namespaces, by their labels.
    pub namespace_selector: Option<Selector>,
    /// Nodes with the same value of this label are one domain.
    pub topology_key: String,
}

/// Leave to run on nodes with some taint. An empty key or effect stands for all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

impl Toleration {
    /// By kubernetes.io/docs/concepts/scheduling-eviction/taint-and-toleration. Comparisons of numbers,
    /// which depend on a feature gate, are taken to hold.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect.kubernetes())
            && (self.key.is_empty() || self.key == taint.key)
            && (!matches!(self.operator.as_str(), "" | "Equal") || self.value == taint.value)
    }
}

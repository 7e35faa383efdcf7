//! The only way to write a resource's properties: each with what changing it does.

use serde_json::Value;

use super::OnChange;

/// A resource's properties and their rules, as [`properties!`] gives them.
pub struct Properties {
    pub value: Value,
    pub rules: Vec<(&'static str, OnChange)>,
}

/// Writes properties, one to a line, each followed by `=>` and a variant of [`OnChange`].
///
/// ```text
/// properties! {
///     "NodegroupName": name => NewGeneration,
///     "ScalingConfig" {
///         "MinSize": size.min => InPlace,
///     },
///     "UpdateConfig" if (rolls) { ... },
/// }
/// ```
///
/// A value of `None` is left out, and so is a block whose condition is false. Their rules still hold, since a
/// live stack may have the property. So write every line for every spec, and never inside a Rust `if`.
macro_rules! properties {
    (@lines $map:ident $rules:ident [$($above:literal)*]) => {};
    (@lines $map:ident $rules:ident [$($above:literal)*]
        $key:literal $(if ($condition:expr))? { $($inner:tt)* } $(, $($rest:tt)*)?
    ) => {
        let mut inner = serde_json::Map::new();
        properties!(@lines inner $rules [$($above)* $key] $($inner)*);
        $map.extend(Some(($key.into(), inner.into()))$(.filter(|_| $condition))?);
        properties!(@lines $map $rules [$($above)*] $($($rest)*)?);
    };
    (@lines $map:ident $rules:ident [$($above:literal)*]
        $key:literal: $value:expr => $rule:expr $(, $($rest:tt)*)?
    ) => {
        $map.insert($key.into(), serde_json::json!($value));
        let rule = {
            #[allow(unused_imports, reason = "a rule may also come in a variable")]
            use $crate::cfn::OnChange::*;
            $rule
        };
        if rule != $crate::cfn::OnChange::InPlace {
            $rules.push((concat!($("/", $above,)* "/", $key), rule));
        }
        properties!(@lines $map $rules [$($above)*] $($($rest)*)?);
    };
    (@lines $map:ident $rules:ident [$($above:literal)*] $key:literal $($rest:tt)*) => {
        compile_error!(concat!("say what changing ", $key, " does: add `=> Roll`, or another `OnChange`"));
    };
    () => {
        $crate::cfn::Properties { value: serde_json::json!({}), rules: Vec::new() }
    };
    ($($lines:tt)+) => {{
        let (mut map, mut rules) = (serde_json::Map::new(), Vec::new());
        properties!(@lines map rules [] $($lines)+);
        $crate::cfn::Properties { value: map.into(), rules }
    }};
}

pub(crate) use properties;

//! Holds the bytes fixed. Any change here updates that stack on every live cluster, and a change to a launch
//! template's data replaces nodes.

use std::fmt::Write;

use eksmith_core::cfn::names;
use eksmith_core::model::Version;
use eksmith_core::synth;
use serde_json::{Value, json};

use crate::{SPECS, parse};

/// One line for each parameter, resource and output, so that a difference shows where it is.
fn lines(out: &mut String, template: &Value) -> std::fmt::Result {
    for (section, content) in template.as_object().into_iter().flatten() {
        for (key, value) in content.as_object().into_iter().flatten() {
            writeln!(out, "{section}.{key} {value}")?;
        }
    }
    Ok(())
}

#[test]
fn stacks_and_objects_keep_their_bytes() -> std::fmt::Result {
    for (name, text) in SPECS {
        let cluster = parse(text);
        let mut out = String::new();
        for stack in synth::stacks(&cluster) {
            writeln!(out, "# {}", names::stack(&cluster.target, &stack.part, 1))?;
            writeln!(out, "Tags {}", json!(stack.tags))?;
            lines(&mut out, &stack.template)?;
            out.push('\n');
        }
        for object in synth::kube_objects(&cluster, Version { minor: 36 }) {
            writeln!(out, "{} {}", object.part, object.manifest)?;
        }
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(name, out);
        });
    }
    Ok(())
}

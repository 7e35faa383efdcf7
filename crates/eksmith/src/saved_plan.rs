//! The file that `plan --out` writes and `apply --plan` reads.

use std::path::Path;

use eksmith_core::cfn::FORMAT;
use eksmith_core::plan::Plan;
use serde_json::Value;

use crate::failure::Failure;

pub fn write(path: &Path, plan: &Plan) -> Result<(), Failure> {
    let failed =
        |error: &dyn std::fmt::Display| Failure::Input(format!("cannot write {}: {error}", path.display()));
    // A slip such as `--out eksmith.yaml` must not cost the user a file.
    if path.metadata().is_ok_and(|file| file.len() > 0) && read(path).is_err() {
        return Err(failed(&"it exists and is not a saved plan"));
    }
    let bytes = serde_json::to_vec(plan).map_err(|error| failed(&error))?;
    std::fs::write(path, bytes).map_err(|error| failed(&error))
}

pub fn read(path: &Path) -> Result<Plan, Failure> {
    let refused = |why: String| Failure::Input(format!("cannot read {}: {why}", path.display()));
    let not_a_plan = |error| refused(format!("it is not a plan that `eksmith plan --out` saved ({error})"));
    let bytes = std::fs::read(path).map_err(|error| refused(error.to_string()))?;
    let saved: Value = serde_json::from_slice(&bytes).map_err(not_a_plan)?;
    if saved["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
        return Err(refused("a newer eksmith saved it. Upgrade eksmith, or plan again".into()));
    }
    let plan: Plan = serde_json::from_value(saved).map_err(not_a_plan)?;
    if plan.steps.iter().enumerate().any(|(index, step)| step.after.iter().any(|earlier| *earlier >= index)) {
        return Err(refused("its steps are out of order. Plan again".into()));
    }
    Ok(plan)
}

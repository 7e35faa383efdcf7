use clap::Args;

use crate::failure::Failure;
use crate::output;

/// Print the spec's JSON Schema, for completion and checks in an editor
#[derive(Args)]
#[command(after_help = "\
Example:
  eksmith schema > eksmith.schema.json

Then start the spec with this line:
  # yaml-language-server: $schema=eksmith.schema.json")]
pub struct Schema;

impl Schema {
    pub fn run(self) -> Result<(), Failure> {
        output::json(&eksmith_core::spec::schema())
    }
}

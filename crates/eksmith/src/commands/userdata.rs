use clap::Args;
use eksmith_core::bootstrap;

use crate::failure::Failure;
use crate::input::SpecArgs;
use crate::output;

/// Print a node group's user data, with sample values for what only AWS knows
#[derive(Args)]
#[command(after_help = "\
Example:
  eksmith userdata workers")]
pub struct Userdata {
    /// The group's name in the spec
    group: String,
    #[command(flatten)]
    spec: SpecArgs,
}

impl Userdata {
    pub fn run(self) -> Result<(), Failure> {
        let (cluster, _) = self.spec.load()?;
        let group = cluster.group_named(&self.group).map_err(Failure::Input)?;
        let text = bootstrap::user_data(&cluster, &self.group, group).sample();
        if group.launch_template.is_some() {
            output::note(format!("{} has the user data of its own launch template.", self.group));
        } else if text.is_empty() {
            output::note(format!("{} needs no user data: EKS adds all of its own.", self.group));
        }
        output::data(text)
    }
}

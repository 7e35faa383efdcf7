use crate::stack::ClusterAttribute;

/// A launch template's user data, before base64.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UserData {
    /// To be joined with nothing between. Empty: the group needs no user data.
    pub pieces: Vec<Piece>,
}

/// Literal text, or a value that only AWS knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Never holds `{{resolve:`, which CloudFormation would take for its own.
    Text(String),
    Cluster(ClusterAttribute),
    /// The name of the group's stack.
    StackName,
}

impl UserData {
    /// The text, with sample values for what only AWS knows.
    pub fn sample(&self) -> String {
        String::new()
    }
}

//! What starts a deployment: an engine's own command, and a DynamoGraphDeployment.

mod caveats;
mod commands;
mod dynamo;
mod flags;
mod server;

pub use self::caveats::caveats;
pub use self::commands::commands;
pub use self::dynamo::dynamo_yaml;
pub use self::server::servers;

//! What an analysis leaves besides its report. It grows with the trace, and stays beside it.

use crate::findings::Diagnosis;
use crate::replay::Replay;
use crate::structure::Structure;

pub struct Workings {
    pub structure: Structure,
    /// Absent where the run cannot be replayed. The report says why.
    pub replay: Option<Replay>,
    pub diagnoses: Vec<Diagnosis>,
}

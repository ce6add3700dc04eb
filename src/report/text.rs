//! The kinds of text that a report holds. No saved field is a bare `String`, so each says whether it came from a trace.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::visit::{TextKind, TextVisitor, VisitText};
use crate::view::Cell;

macro_rules! text_types {
    ($($(#[$doc:meta])* $name:ident: $kind:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl VisitText for $name {
            fn visit_text(&mut self, visitor: &mut dyn TextVisitor) {
                visitor.text(TextKind::$kind, &mut self.0);
            }
        }

        impl Deref for $name {
            type Target = str;
            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<Cow<'_, str>> for $name {
            fn from(text: Cow<str>) -> Self {
                Self(text.into())
            }
        }

        impl From<$name> for String {
            fn from(text: $name) -> Self {
                text.0
            }
        }

        impl From<$name> for Cell {
            fn from(text: $name) -> Self {
                Self::Text(text.0)
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                self.0 == *other
            }
        }

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }
    )*};
}

text_types! {
    /// From a trace: a kernel, a graph or a copy.
    KernelName: Kernel;
    /// From a trace: a range, an operator, a Python frame or a call.
    RangeName: Range;
    /// From the user's phase map.
    PhaseName: Phase;
    /// A dropped file, never its folder.
    FileName: File;
    /// From a trace: a place in the user's source code.
    SourceLine: SourceLine;
    /// From a trace: a call of CUDA, HIP or the operating system.
    CallName: Call;
    /// From a trace, but chosen by a vendor and not by the user: a GPU model, a counter, a version.
    VendorName: Vendor;
    /// Our words, with any text from a trace between backticks.
    Sentence: Sentence;
    /// Our words alone. They hold nothing from a trace but numbers.
    OwnWords: OwnWords;
}

//! Why a file could not be read. No message quotes the file, which may hold a Secret.

use super::{MAX_BYTES, MAX_COPIED_BYTES, MAX_DEPTH, MAX_NODES};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {problem}")]
pub struct YamlError {
    pub line: usize,
    pub column: usize,
    pub problem: Problem,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("invalid YAML: {0}")]
    Syntax(String),
    #[error("invalid JSON: {0}")]
    Json(String),
    #[error("found a control character; save the file as UTF-8 text, or escape it inside double quotes")]
    ControlCharacter,
    #[error("text follows the end of the document; check the indentation, or start a new document with `---`")]
    AfterTheEnd,
    #[error("this alias names no complete anchor earlier in its document; quote a string that starts with `*`")]
    UnknownAlias,
    #[error("`<<` takes a mapping or a list of mappings")]
    BadMerge,
    #[error("the value does not fit its `!!` tag")]
    WrongTag,

    #[error("only a comment may follow `---` on its line")]
    TextAfterSeparator,
    #[error("kubectl does not read `%` directives; remove this line")]
    Directive,
    #[error("a key must be a string, number or boolean; quote it, or render it first if it is a `{{{{ }}}}` template")]
    BadKey,
    #[error("JSON has no infinity or NaN; quote the value")]
    NotFinite,

    #[error("the file is over the limit of {} MiB; split it", MAX_BYTES >> 20)]
    TooLarge,
    #[error("nesting is over the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("the file is over the limit of {MAX_NODES} keys and values; split it")]
    TooManyNodes,
    #[error("anchors and aliases expand to over the limit of {} MiB", MAX_COPIED_BYTES >> 20)]
    TooManyCopies,
}

impl Problem {
    pub fn is_over_a_limit(&self) -> bool {
        matches!(self, Self::TooLarge | Self::TooDeep | Self::TooManyNodes | Self::TooManyCopies)
    }

    /// Whether YAML allows this and only kubectl does not, so that the file may be a sound one for another tool.
    pub fn is_valid_yaml(&self) -> bool {
        matches!(self, Self::TextAfterSeparator | Self::Directive | Self::BadKey | Self::NotFinite)
    }
}

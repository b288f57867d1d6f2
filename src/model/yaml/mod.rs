//! Reads and writes YAML as kubectl does, which no serde crate quite does.
//!
//! kubectl cuts a file at `---` lines, reads each piece as YAML 1.1 and converts it to JSON. `text` cuts, `compose`
//! and `scalar` read, and `json` takes the files that are JSON already.

mod compose;
mod emit;
mod error;
mod json;
mod scalar;
#[cfg(test)]
mod tests;
mod text;

use serde_json::Value;

pub use compose::catch_panic;
pub use emit::to_string;
pub use error::{Problem, YamlError};
pub use scalar::decode_base64;
pub use text::Text;

/// The largest published bundles of CRDs are about a third of this.
pub const MAX_BYTES: usize = 16 << 20;
/// Under serde_json's 128, so that whatever we read can be stored as JSON text and parsed again.
const MAX_DEPTH: usize = 100;
/// Keys and values in one file. A parsed value takes far more memory than its text, so bytes alone are no bound.
const MAX_NODES: usize = 1_000_000;
/// Roughly the memory that the copies made for anchors and aliases may take.
const MAX_COPIED_BYTES: usize = 32 << 20;

/// One document that is not empty. It has no `Debug`, because it may be a Secret.
#[derive(Clone, PartialEq)]
pub struct Document {
    pub value: Value,
    /// Where its content starts, counted from 1.
    pub line: usize,
}

/// Stops one byte over the limit, which is enough to have the text refused.
pub fn bytes_of(source: impl std::io::Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut source.take(MAX_BYTES as u64 + 1), &mut bytes).map(|_| bytes)
}

/// The documents of one file, without those that are empty or `null`.
pub fn documents(bytes: &[u8]) -> Result<Vec<Document>, YamlError> {
    Reader::default().yaml(&Text::decode(bytes)?)
}

/// The documents of a program's output. They are read one by one, so the limits on a file hold for each.
pub fn stream(printed: &[u8]) -> impl Iterator<Item = Result<Document, YamlError>> {
    let (mut reader, mut start) = (Reader::default(), 0);
    pieces(printed).flat_map(move |piece| {
        let before = start;
        start += piece.iter().filter(|byte| **byte == b'\n').count();
        match Text::decode(piece).and_then(|text| reader.yaml(&text)) {
            Ok(documents) => documents.into_iter().map(|it| Ok(Document { line: before + it.line, ..it })).collect(),
            Err(error) => vec![Err(YamlError { line: before + error.line, ..error })],
        }
    })
}

/// Each but the first starts with its `---` line.
pub fn pieces(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = text.windows(5).enumerate().filter(|(_, it)| it == b"\n---\n").map(|(at, _)| at + 1).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

/// Reads several files under one limit on alias expansion, so that many small bombs count as one large one.
#[derive(Default)]
pub struct Reader {
    copied_bytes: usize,
    nodes_in_file: usize,
}

impl Reader {
    /// Reads YAML, or JSON values in a row.
    pub fn yaml(&mut self, text: &Text) -> Result<Vec<Document>, YamlError> {
        self.nodes_in_file = 0;
        let (mut documents, rest) = json::leading(text.whole())?;
        for piece in rest.split_documents()? {
            documents.extend(compose::document(piece, self)?);
        }
        documents.retain(|document| !document.value.is_null());
        Ok(documents)
    }

    /// Reads exactly one JSON value.
    pub fn json(&mut self, text: &Text) -> Result<Document, YamlError> {
        json::single(text.whole())
    }
}

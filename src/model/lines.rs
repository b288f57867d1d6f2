//! Finds the line of a field in YAML text, for messages.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use libyaml_safer::{EventData, Parser};

use super::problem::{Problem, child, parent};
use super::yaml::Text;

/// A problem, and where to look for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Located {
    pub file: PathBuf,
    pub line: usize,
    pub problem: Problem,
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file.display(), self.line, self.problem)
    }
}

/// The fields of each document in a text.
#[derive(Default)]
pub struct Lines {
    /// Without the empty ones.
    documents: Vec<Document>,
    first_repeat: Option<(usize, String)>,
}

struct Document {
    span: RangeInclusive<usize>,
    fields: HashMap<String, usize>,
}

/// A collection that has begun and not ended.
enum Open {
    List { field: String, next: usize },
    Mapping { field: String, seen: HashSet<String>, awaiting_value: Option<String> },
}

/// Past what any of our readers accepts. The parser slows down with depth.
const MAX_DEPTH: usize = 200;
/// Each field spells out the keys above it, so the names can far outgrow the text.
const MAX_NAME_BYTES: usize = 64 << 20;

impl Lines {
    /// Reads as far as the text is valid YAML, and within the limits.
    pub fn new(text: &Text) -> Self {
        let mut parser = Parser::new();
        parser.set_input(text.as_str().as_bytes());
        let (mut lines, mut fields, mut open, mut first) = (Self::default(), HashMap::new(), Vec::new(), 1);
        let mut name_bytes = 0;
        for event in std::iter::from_fn(|| super::yaml::catch_panic(|| parser.next())??.ok()) {
            let line = event.start_mark.line as usize + 1;
            let mut enter = |scalar: &str| {
                let field = lines.next_field(open.last_mut(), scalar, line);
                name_bytes += field.len();
                fields.entry(field.clone()).or_insert(line);
                field
            };
            match event.data {
                EventData::Scalar { value, .. } => drop(enter(&value)),
                EventData::Alias { anchor } => drop(enter(&format!("*{anchor}"))),
                EventData::SequenceStart { .. } => {
                    let field = enter("");
                    open.push(Open::List { field, next: 0 });
                }
                EventData::MappingStart { .. } => {
                    let field = enter("");
                    open.push(Open::Mapping { field, seen: HashSet::new(), awaiting_value: None });
                }
                EventData::SequenceEnd | EventData::MappingEnd => drop(open.pop()),
                EventData::DocumentStart { .. } => (first, fields) = (line, HashMap::new()),
                EventData::DocumentEnd { .. } if fields.len() > 1 => {
                    lines.documents.push(Document { span: first..=line, fields: std::mem::take(&mut fields) });
                }
                _ => {}
            }
            if open.len() > MAX_DEPTH || name_bytes > MAX_NAME_BYTES {
                break;
            }
        }
        lines
    }

    /// The line on which the content of each document starts.
    pub fn starts(&self) -> impl Iterator<Item = usize> {
        self.documents.iter().filter_map(|document| document.fields.get("").copied())
    }

    /// The line and field of the first key that its mapping has already.
    pub fn first_repeat(self) -> Option<(usize, String)> {
        self.first_repeat
    }

    /// Places the problems of the document that holds the line `within`, or of the first document, in line order.
    /// A field that is not written out, because it is missing or comes through an alias, gets its parent's line.
    pub fn locate(&self, file: &Path, within: Option<usize>, problems: Vec<Problem>) -> Vec<Located> {
        let document = match within {
            Some(line) => self.documents.iter().rfind(|document| document.span.contains(&line)),
            None => self.documents.first(),
        };
        let place = |problem: Problem| {
            let mut ancestors = std::iter::successors(Some(problem.field.as_str()), |field| parent(field));
            let line = ancestors.find_map(|field| document?.fields.get(field).copied());
            Located { file: file.into(), line: line.or(within).unwrap_or(1), problem }
        };
        let mut located: Vec<_> = problems.into_iter().map(place).collect();
        located.sort_by_key(|located| located.line);
        located
    }

    /// The path of the next node in a collection. A key and its value share one.
    fn next_field(&mut self, inside: Option<&mut Open>, scalar: &str, line: usize) -> String {
        match inside {
            None => String::new(),
            Some(Open::List { field, next }) => {
                *next += 1;
                format!("{field}[{}]", *next - 1)
            }
            Some(Open::Mapping { field, seen, awaiting_value }) => awaiting_value.take().unwrap_or_else(|| {
                let key = awaiting_value.insert(child(field, scalar));
                if !seen.insert(scalar.into()) {
                    self.first_repeat.get_or_insert((line, key.clone()));
                }
                key.clone()
            }),
        }
    }
}

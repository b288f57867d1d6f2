//! Builds one document's value from the parser's events, within the limits.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use libyaml_safer::{Encoding, Event, EventData, Mark, Parser, ScalarStyle};
use serde_json::{Map, Value};

use super::scalar::{Scalar, TAG_PREFIX};
use super::text::Piece;
use super::{Document, MAX_COPIED_BYTES, MAX_DEPTH, MAX_NODES, Problem, Reader, YamlError};

/// What a copy is charged beyond its text, near enough to its size in memory.
const SCALAR_BYTES: usize = 32;
const COLLECTION_BYTES: usize = 256;

pub(super) fn document(piece: Piece<'_>, reader: &mut Reader) -> Result<Option<Document>, YamlError> {
    // The parser finds these too, but does not say where.
    if let Some(offset) = piece.text.find(is_control) {
        return Err(piece.error_at(offset, Problem::ControlCharacter));
    }
    if let Some(offset) = piece.first_content().filter(|&offset| piece.text[offset..].starts_with('%')) {
        return Err(piece.error_at(offset, Problem::Directive));
    }
    let mut text = Cow::Borrowed(piece.text);
    loop {
        let piece = Piece { text: &text, line: piece.line };
        let nodes_before = reader.nodes_in_file;
        let mut composer = Composer::new(piece, reader);
        let result = catch_panic(|| composer.document()).unwrap_or_else(|| {
            let problem = Problem::Syntax("cannot parse what follows; put a space after each `!` tag".into());
            Err(composer.error(composer.reached, problem))
        });
        // Each new attempt is charged as a copy, which bounds their number.
        match composer.stopped_at.and_then(|offset| without_quote_escapes(piece.text, offset)) {
            Some(mended) if composer.charge_copy(mended.len(), composer.reached).is_ok() => text = mended.into(),
            _ => return result,
        }
        reader.nodes_in_file = nodes_before;
    }
}

pub(super) fn is_control(c: char) -> bool {
    c.is_control() && !matches!(c, '\t' | '\n' | '\u{85}') || matches!(c, '\u{FFFE}' | '\u{FFFF}')
}

/// Go's parser takes `\'` inside double quotes and libyaml stops there. This mends the string that it stopped in.
fn without_quote_escapes(text: &str, offset: usize) -> Option<String> {
    let (before, rest) = text.split_at_checked(offset).filter(|(_, rest)| rest.starts_with("\\'"))?;
    let mut mended = before.to_owned();
    let mut chars = rest.chars();
    while let Some(c) = chars.next() {
        match (c, if c == '\\' { chars.next() } else { None }) {
            (_, Some('\'')) => mended.push('\''),
            (_, Some(escaped)) => mended.extend([c, escaped]),
            ('"', None) => return Some(mended + "\"" + chars.as_str()),
            (_, None) => mended.push(c),
        }
    }
    None
}

/// The parser panics on a few malformed inputs, such as `[!a, b]`. They are bad input, so no panic is printed.
pub fn catch_panic<T>(parse: impl FnOnce() -> T) -> Option<T> {
    thread_local!(static PARSING: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !PARSING.get() {
                print(info);
            }
        }));
    });
    PARSING.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(parse));
    PARSING.set(false);
    result.ok()
}

#[derive(Clone)]
enum Content {
    Scalar(Scalar),
    Collection(Value),
}

#[derive(Clone)]
struct Node {
    content: Content,
    /// What a copy costs.
    bytes: usize,
    /// The levels of collections in it.
    height: usize,
}

impl Node {
    fn into_value(self) -> Result<Value, Problem> {
        match self.content {
            Content::Scalar(scalar) => scalar.into_value(),
            Content::Collection(value) => Ok(value),
        }
    }

    fn into_key(self) -> Result<String, Problem> {
        match self.content {
            Content::Scalar(scalar) => scalar.into_key(),
            Content::Collection(_) => Err(Problem::BadKey),
        }
    }
}

/// The sum of a collection's children so far.
#[derive(Default)]
struct Extent {
    bytes: usize,
    height: usize,
}

impl Extent {
    fn add(&mut self, child: Node) -> Node {
        self.bytes += child.bytes;
        self.height = self.height.max(child.height);
        child
    }

    fn around(self, value: Value) -> Node {
        Node { content: Content::Collection(value), bytes: self.bytes + COLLECTION_BYTES, height: self.height + 1 }
    }
}

struct Composer<'a> {
    piece: Piece<'a>,
    parser: Parser<&'a [u8]>,
    reader: &'a mut Reader,
    anchors: HashMap<String, Node>,
    /// The end of the last event.
    reached: Mark,
    /// The offset of a syntax error inside double quotes.
    stopped_at: Option<usize>,
}

impl<'a> Composer<'a> {
    fn new(piece: Piece<'a>, reader: &'a mut Reader) -> Self {
        let mut parser = Parser::new();
        parser.set_encoding(Encoding::Utf8);
        parser.set_input(piece.text.as_bytes());
        Self { piece, parser, reader, anchors: HashMap::new(), reached: Mark::default(), stopped_at: None }
    }

    fn document(&mut self) -> Result<Option<Document>, YamlError> {
        let _stream_start = self.event()?;
        if !matches!(self.event()?.data, EventData::DocumentStart { .. }) {
            return Ok(None);
        }
        let first = self.event()?;
        let start = first.start_mark;
        let value = self.node(first, 0)?.into_value().map_err(|problem| self.error(start, problem))?;
        // kubectl drops what follows without a word, and with it whole objects or half of one.
        let end = self.event()?.end_mark.index as usize;
        if let Some(offset) = self.piece.skip(end).first_content() {
            return Err(self.piece.error_at(end + offset, Problem::AfterTheEnd));
        }
        Ok(Some(Document { value, line: self.piece.line + start.line as usize }))
    }

    fn event(&mut self) -> Result<Event, YamlError> {
        let event = self.parser.parse().map_err(|error| self.syntax(&error))?;
        self.reached = event.end_mark;
        Ok(event)
    }

    /// The node that starts with `event`, inside `depth` collections.
    fn node(&mut self, event: Event, depth: usize) -> Result<Node, YamlError> {
        let at = event.start_mark;
        self.reader.nodes_in_file += 1;
        if self.reader.nodes_in_file > MAX_NODES {
            return Err(self.error(at, Problem::TooManyNodes));
        }
        let (anchor, node) = match event.data {
            EventData::Alias { anchor } => return self.alias(&anchor, depth, at),
            EventData::Scalar { anchor, tag, value, style, .. } => {
                let bytes = value.len() + SCALAR_BYTES;
                let scalar = Scalar::resolve(value, tag.as_deref(), style == ScalarStyle::Plain);
                let content = Content::Scalar(scalar.map_err(|problem| self.error(at, problem))?);
                (anchor, Node { content, bytes, height: 0 })
            }
            _ if depth >= MAX_DEPTH => return Err(self.error(at, Problem::TooDeep)),
            EventData::SequenceStart { anchor, .. } => (anchor, self.sequence(depth + 1)?),
            EventData::MappingStart { anchor, .. } => (anchor, self.mapping(depth + 1)?),
            _ => return Err(self.error(at, Problem::Syntax("expected a value".into()))),
        };
        if let Some(anchor) = anchor {
            self.charge_copy(node.bytes, at)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: &str, depth: usize, at: Mark) -> Result<Node, YamlError> {
        let node = self.anchors.get(anchor).ok_or_else(|| self.error(at, Problem::UnknownAlias))?.clone();
        if depth + node.height > MAX_DEPTH {
            return Err(self.error(at, Problem::TooDeep));
        }
        self.charge_copy(node.bytes, at)?;
        Ok(node)
    }

    fn sequence(&mut self, depth: usize) -> Result<Node, YamlError> {
        let (mut items, mut extent) = (Vec::new(), Extent::default());
        loop {
            let event = self.event()?;
            if event.data == EventData::SequenceEnd {
                return Ok(extent.around(items.into()));
            }
            let at = event.start_mark;
            items.push(extent.add(self.node(event, depth)?).into_value().map_err(|problem| self.error(at, problem))?);
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Node, YamlError> {
        let (mut fields, mut extent) = (Map::new(), Extent::default());
        loop {
            let event = self.event()?;
            if event.data == EventData::MappingEnd {
                return Ok(extent.around(fields.into()));
            }
            let (at, merges) = (event.start_mark, is_merge_key(&event.data));
            let key = extent.add(self.node(event, depth)?).into_key().map_err(|problem| self.error(at, problem))?;
            let event = self.event()?;
            let at = event.start_mark;
            let value = extent.add(self.node(event, depth)?).into_value().map_err(|problem| self.error(at, problem))?;
            if merges {
                merge(&mut fields, value).map_err(|problem| self.error(at, problem))?;
            } else {
                fields.insert(key, value);
            }
        }
    }

    fn charge_copy(&mut self, bytes: usize, at: Mark) -> Result<(), YamlError> {
        self.reader.copied_bytes += bytes;
        if self.reader.copied_bytes > MAX_COPIED_BYTES { Err(self.error(at, Problem::TooManyCopies)) } else { Ok(()) }
    }

    fn syntax(&mut self, error: &libyaml_safer::Error) -> YamlError {
        let at = error.problem_mark().unwrap_or(self.reached);
        let mut message = error.problem().to_owned();
        if let (Some(context), Some(start)) = (error.context(), error.context_mark()) {
            message += &format!(" {context} that starts on line {}", self.piece.line + start.line as usize);
            let in_quotes = self.piece.text.as_bytes().get(start.index as usize) == Some(&b'"');
            self.stopped_at = in_quotes.then_some(at.index as usize);
        }
        message += hint(self.piece, at);
        self.error(at, Problem::Syntax(message))
    }

    fn error(&self, at: Mark, problem: Problem) -> YamlError {
        YamlError { line: self.piece.line + at.line as usize, column: at.column as usize + 1, problem }
    }
}

/// Names the causes that are hard to see in an editor, or that come with text copied from a web page.
fn hint(piece: Piece<'_>, at: Mark) -> &'static str {
    let rest = piece.skip(at.index as usize).text;
    let mut nearby = piece.text.lines().skip((at.line as usize).saturating_sub(1)).take(2);
    if rest.starts_with('\t') {
        "; indent with spaces, not tabs"
    } else if rest.starts_with("```") {
        "; remove the Markdown fence"
    } else if piece.text.trim_start().starts_with("//") {
        "; remove the `//` comment at the top"
    } else if nearby.any(|line| line.contains('\u{A0}')) {
        "; replace the no-break space (U+00A0) on this line or the one above"
    } else {
        ""
    }
}

fn is_merge_key(event: &EventData) -> bool {
    let EventData::Scalar { value, plain_implicit, tag, .. } = event else { return false };
    value == "<<" && (*plain_implicit || tag.as_deref().and_then(|tag| tag.strip_prefix(TAG_PREFIX)) == Some("merge"))
}

/// Unlike the YAML specification, kubectl lets a merge overwrite the keys that stand before it.
fn merge(fields: &mut Map<String, Value>, value: Value) -> Result<(), Problem> {
    let sources = match value {
        Value::Array(sources) => sources,
        source => vec![source],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else { return Err(Problem::BadMerge) };
        fields.extend(source);
    }
    Ok(())
}

//! Reads a chart repository's `index.yaml`.
//!
//! An index may have tens of megabytes, nearly all of it descriptions. So it is read as a stream of the parser's
//! events, and only what finds a chart is kept.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};

use flate2::read::MultiGzDecoder;
use libyaml_safer::{EventData, Parser};

use super::capped::Capped;
use super::digest::{self, Sum};
use super::error::Failure;
use super::json::AsYaml;

/// Charts and versions. A short entry takes more memory than text, so bytes alone are no bound.
const MAX_ITEMS: usize = 1_000_000;
const MAX_DEPTH: usize = 100;

#[derive(Default)]
pub struct Index(HashMap<Box<str>, Box<[Release]>>);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Release {
    pub version: Box<str>,
    /// Helm tries only the first.
    pub url: Option<Box<str>>,
    pub digest: Option<Sum>,
}

impl Index {
    /// Takes YAML or JSON, compressed or not. `limit` is on the text.
    pub fn parse(bytes: &[u8], limit: u64) -> Result<Self, Failure> {
        let text: Box<dyn Read> =
            if bytes.starts_with(&[0x1f, 0x8b]) { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
        let mut text = Capped::new(text, limit);
        let mut parser = Parser::new();
        parser.set_input(BufReader::new(AsYaml::new(&mut text)));
        let index = crate::model::yaml::catch_panic(|| Reader { parser, line: 0, items: 0 }.index());
        let index = index.unwrap_or_else(|| Err(Failure::BadIndex("it has broken YAML".into())));
        if text.is_exceeded() { Err(Failure::TooLarge(limit)) } else { index }
    }

    pub fn releases(&self, chart: &str) -> Option<&[Release]> {
        self.0.get(chart).map(AsRef::as_ref)
    }
}

struct Reader<R> {
    parser: Parser<R>,
    line: u64,
    items: usize,
}

impl<R: BufRead> Reader<R> {
    fn index(mut self) -> Result<Index, Failure> {
        let (_stream, _document, top) = (self.next()?, self.next()?, self.next()?);
        let (mut index, mut recognized) = (Index::default(), false);
        self.mapping(top, |reader, key, value| {
            recognized |= key == "entries" || key == "apiVersion";
            if key != "entries" {
                return reader.skip(value);
            }
            reader.mapping(value, |reader, chart, releases| {
                reader.count()?;
                index.0.insert(chart.into(), reader.releases(releases)?);
                Ok(())
            })
        })?;
        if recognized { Ok(index) } else { Err(Failure::BadIndex("it has no `entries`".into())) }
    }

    fn releases(&mut self, start: EventData) -> Result<Box<[Release]>, Failure> {
        let mut releases = Vec::new();
        self.sequence(start, |reader, item| {
            reader.count()?;
            releases.push(reader.release(item)?);
            Ok(())
        })?;
        releases.retain(|release| !release.version.is_empty());
        Ok(releases.into())
    }

    fn release(&mut self, start: EventData) -> Result<Release, Failure> {
        let mut release = Release::default();
        self.mapping(start, |reader, key, value| {
            match key.as_str() {
                "version" => release.version = reader.text(value)?.into(),
                "digest" => release.digest = digest::from_hex(reader.text(value)?.trim_start_matches("sha256:")),
                "urls" => reader.sequence(value, |reader, url| {
                    release.url.get_or_insert(reader.text(url)?.into());
                    Ok(())
                })?,
                // Skipping it might hide the newest version, and so deploy an older one.
                "<<" => return Err(reader.refuse("a merge key")),
                _ => reader.skip(value)?,
            }
            Ok(())
        })?;
        Ok(release)
    }

    /// `each` gets a key and the first event of its value, and must read the rest of the value.
    fn mapping(
        &mut self,
        start: EventData,
        mut each: impl FnMut(&mut Self, String, EventData) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if !matches!(start, EventData::MappingStart { .. }) {
            return self.null(start, "no mapping");
        }
        loop {
            let key = match self.next()? {
                EventData::MappingEnd => return Ok(()),
                key => self.text(key)?,
            };
            let value = self.next()?;
            each(self, key, value)?;
        }
    }

    fn sequence(
        &mut self,
        start: EventData,
        mut each: impl FnMut(&mut Self, EventData) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if !matches!(start, EventData::SequenceStart { .. }) {
            return self.null(start, "no list");
        }
        loop {
            match self.next()? {
                EventData::SequenceEnd => return Ok(()),
                item => each(self, item)?,
            }
        }
    }

    fn text(&self, event: EventData) -> Result<String, Failure> {
        if let EventData::Scalar { value, .. } = event { Ok(value) } else { Err(self.refuse("no plain value")) }
    }

    fn null(&self, event: EventData, otherwise: &str) -> Result<(), Failure> {
        let is_null = matches!(&event, EventData::Scalar { value, .. } if matches!(value.as_str(), "" | "~" | "null"));
        if is_null { Ok(()) } else { Err(self.refuse(otherwise)) }
    }

    /// Aliases are never expanded, so they cost nothing.
    fn skip(&mut self, mut event: EventData) -> Result<(), Failure> {
        let mut depth = 0_usize;
        loop {
            match event {
                EventData::MappingStart { .. } | EventData::SequenceStart { .. } => depth += 1,
                EventData::MappingEnd | EventData::SequenceEnd => depth = depth.saturating_sub(1),
                _ => {}
            }
            match depth {
                0 => return Ok(()),
                MAX_DEPTH => return Err(self.refuse("too deep a nesting")),
                _ => event = self.next()?,
            }
        }
    }

    fn next(&mut self) -> Result<EventData, Failure> {
        let event = self.parser.parse().map_err(|_| self.refuse("broken YAML"))?;
        self.line = event.start_mark.line;
        if event.data == EventData::StreamEnd { Err(Failure::BadIndex("it is empty".into())) } else { Ok(event.data) }
    }

    fn count(&mut self) -> Result<(), Failure> {
        self.items += 1;
        if self.items > MAX_ITEMS { Err(self.refuse("its millionth entry, the limit,")) } else { Ok(()) }
    }

    fn refuse(&self, what: &str) -> Failure {
        Failure::BadIndex(format!("it has {what} near line {}", self.line + 1))
    }
}

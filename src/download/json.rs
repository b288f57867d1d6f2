//! Lets the YAML parser read an index in JSON, whose strings may hold characters that YAML forbids.
//!
//! Each is swapped for a harmless one. They occur in descriptions and annotations, which are not kept.

use std::io::{self, Read};

pub struct AsYaml<R> {
    inner: R,
    /// `None` until the first byte that is no space.
    is_json: Option<bool>,
    recent: [u8; 3],
}

impl<R> AsYaml<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, is_json: None, recent: [0; 3] }
    }

    fn swap(&mut self, byte: u8) -> u8 {
        let [_, second, last] = self.recent;
        let swapped = match (self.recent, byte) {
            // Control characters, and U+FFFE and U+FFFF.
            (_, 0x7f) => b' ',
            ([_, _, 0xc2], 0x80..=0x9f) => 0xa0,
            ([_, 0xef, 0xbf], 0xbe | 0xbf) => 0xbd,
            // Half of a surrogate pair, which is how JSON escapes an emoji.
            ([b'\\', b'u', b'd' | b'D'], b'8' | b'9' | b'a'..=b'f' | b'A'..=b'F') => b'7',
            _ => byte,
        };
        self.recent = [second, last, byte];
        swapped
    }
}

impl<R: Read> Read for AsYaml<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let bytes = &mut buffer[..count];
        self.is_json = self.is_json.or_else(|| bytes.trim_ascii_start().first().map(|first| *first == b'{'));
        if self.is_json == Some(true) {
            bytes.iter_mut().for_each(|byte| *byte = self.swap(*byte));
        }
        Ok(count)
    }
}

//! One page of a text file. Offsets count bytes, so any page of any file costs the same.

use std::io;

use aihummer_runtime::Page;
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16LE};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Part, Refusal};

const MAX_BOM_BYTES: usize = 3;
const MAX_CHAR_BYTES: usize = 4;

#[derive(Serialize)]
struct Text {
    #[serde(flatten)]
    page: Page,
    /// Given when the file takes more than one page.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
}

pub(super) fn page(
    read_at: impl Fn(&mut [u8], u64) -> io::Result<usize>,
    size: u64,
    part: Part,
) -> Result<Value, Refusal> {
    if part.offset > size {
        return Err(Refusal::PastTheEnd { count: size, of: "bytes" });
    }
    let read = |offset: u64, most: usize| -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (size - offset).min(most as u64) as usize];
        let mut filled = 0;
        while filled < bytes.len() {
            match read_at(&mut bytes[filled..], offset + filled as u64)? {
                0 => bytes.truncate(filled),
                count => filled += count,
            }
        }
        Ok(bytes)
    };
    let wanted = (part.max_chars + 2) * MAX_CHAR_BYTES;
    let bytes = read(part.offset, wanted)?;
    let mark = if part.offset == 0 {
        Encoding::for_bom(&bytes)
    } else {
        Encoding::for_bom(&read(0, MAX_BOM_BYTES)?)
    };
    let (encoding, mark_bytes) = mark.unwrap_or((UTF_8, 0));
    let skipped = match part.offset {
        offset if offset < mark_bytes as u64 => mark_bytes - offset as usize,
        0 => 0,
        offset => rest_of_character(&bytes, offset, encoding),
    };
    let (start, is_last) = (part.offset + skipped as u64, bytes.len() < wanted);
    let bytes = bytes.get(skipped..).unwrap_or_default();

    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut text =
        String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0));
    let (outcome, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, is_last);
    let cut = (text.len() > part.max_chars).then(|| text.char_indices().nth(part.max_chars)).flatten();
    text.truncate(cut.map_or(text.len(), |(end, _)| end));
    let end = start + if encoding == UTF_8 { text.len() } else { 2 * text.encode_utf16().count() } as u64;
    let is_malformed = cut.is_none() && outcome != DecoderResult::InputEmpty;
    if text.contains('\0') || is_malformed && encoding == UTF_8 && bytes.contains(&0) {
        return Err(Refusal::Binary);
    } else if is_malformed {
        return Err(Refusal::NotUnicode { at: end });
    }
    let next_offset = (cut.is_some() || !is_last).then_some(end);
    Ok(json!(Text { page: Page::new(text, next_offset), size: next_offset.map(|_| size) }))
}

/// An offset of the caller's own choosing may fall inside a character.
fn rest_of_character(bytes: &[u8], offset: u64, encoding: &Encoding) -> usize {
    if encoding == UTF_8 {
        return bytes.iter().take(MAX_CHAR_BYTES - 1).take_while(|byte| *byte & 0xC0 == 0x80).count();
    }
    let odd = (offset % 2) as usize;
    let high_byte = bytes.get(odd + usize::from(encoding == UTF_16LE));
    let is_second_surrogate = high_byte.is_some_and(|byte| (0xDC..=0xDF).contains(byte));
    odd + if is_second_surrogate { 2 } else { 0 }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn page_of(file: &[u8], offset: u64, max_chars: usize) -> Value {
        let read_at = |buffer: &mut [u8], at: u64| io::Read::read(&mut &file[at as usize..], buffer);
        page(read_at, file.len() as u64, Part { offset, max_chars }).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn pages_add_up_to_the_text_in_every_encoding(text in "[aя語🙂\r\n]{0,60}", max_chars in 1_usize..12) {
            let marked = format!("\u{FEFF}{text}");
            let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect::<Vec<u8>>();
            for file in [text.clone().into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
                let (mut joined, mut next) = (String::new(), Some(0));
                while let Some(offset) = next {
                    let page = page_of(&file, offset, max_chars);
                    prop_assert!(page["text"].as_str().unwrap().chars().count() <= max_chars);
                    joined += page["text"].as_str().unwrap();
                    next = page["next_offset"].as_u64();
                }
                prop_assert_eq!(&joined, &text);
                for offset in 0..=file.len() as u64 {
                    prop_assert!(text.ends_with(page_of(&file, offset, 100)["text"].as_str().unwrap()));
                }
            }
        }
    }
}

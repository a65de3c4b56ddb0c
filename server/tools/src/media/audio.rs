//! Recognising audio by its bytes, since services label it carelessly, and joining the parts of a speech.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Wav,
    Mp3,
    Opus,
    Flac,
    Aac,
}

impl Format {
    pub fn can_be_joined(self) -> bool {
        matches!(self, Self::Wav | Self::Mp3)
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Wav => "audio/wav",
            Self::Mp3 => "audio/mpeg",
            Self::Opus => "audio/ogg",
            Self::Flac => "audio/flac",
            Self::Aac => "audio/aac",
        }
    }

    fn of(bytes: &[u8]) -> Option<Self> {
        match without_tags(bytes) {
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Some(Self::Wav),
            [b'O', b'g', b'g', b'S', ..] => Some(Self::Opus),
            [b'f', b'L', b'a', b'C', ..] => Some(Self::Flac),
            [0xff, second, ..] if second & 0xf6 == 0xf0 => Some(Self::Aac),
            [0xff, second, ..] if second & 0xe6 == 0xe2 => Some(Self::Mp3),
            _ => None,
        }
    }
}

/// The error completes "The speech service …".
pub fn join(mut parts: Vec<Vec<u8>>) -> Result<(Format, Vec<u8>), &'static str> {
    let formats: Option<Vec<Format>> = parts.iter().map(|part| Format::of(part)).collect();
    let mut formats = formats.unwrap_or_default();
    formats.dedup();
    match (formats.as_slice(), parts.len()) {
        ([], _) => Err("answered with something other than audio"),
        // Even a single one: a streamed WAV's header does not have its true length.
        ([Format::Wav], _) => Ok((Format::Wav, join_wav(&parts)?)),
        (&[format], 1) => Ok((format, parts.remove(0))),
        ([Format::Mp3], _) => {
            Ok((Format::Mp3, parts.iter().map(|part| mp3_frames(part)).collect::<Vec<_>>().concat()))
        }
        _ => Err("answered in a format whose parts cannot be joined"),
    }
}

fn join_wav(parts: &[Vec<u8>]) -> Result<Vec<u8>, &'static str> {
    let parts: Option<Vec<_>> = parts.iter().map(|part| wav_chunks(part)).collect();
    let (layouts, samples): (Vec<_>, Vec<_>) =
        parts.ok_or("answered with a damaged WAV file")?.into_iter().unzip();
    let layout = layouts[0];
    if layouts.iter().any(|other| *other != layout) {
        return Err("gave the parts different sample formats, so they cannot be joined");
    }
    let length: usize = samples.iter().map(|samples| samples.len()).sum();
    if length == 0 {
        return Err("answered with a recording that is empty");
    }
    let padding = &[0][..length % 2];
    let sizes = [20 + layout.len() + length + padding.len(), layout.len(), length];
    let [whole, of_layout, of_samples] = sizes.map(|size| (size as u32).to_le_bytes());
    let header: [&[u8]; 7] = [b"RIFF", &whole, b"WAVEfmt ", &of_layout, layout, b"data", &of_samples];
    Ok([&header[..], &samples, &[padding]].concat().concat())
}

/// The `fmt ` chunk and the whole frames of `data`. A service that streams gives `data` a length of zero or
/// of gigabytes, which WAV libraries refuse.
fn wav_chunks(file: &[u8]) -> Option<(&[u8], &[u8])> {
    let (mut rest, mut layout) = (file.get(12..)?, None);
    loop {
        let (header, body) = rest.split_first_chunk::<8>()?;
        let length = u32::from_le_bytes(*header.last_chunk()?) as usize;
        match &header[..4] {
            b"fmt " => layout = body.get(..length.next_multiple_of(2)),
            b"data" => {
                let frame = u16::from_le_bytes(*layout?.get(12..)?.first_chunk()?) as usize;
                let length = if length == 0 { body.len() } else { length.min(body.len()) };
                return Some((layout?, &body[..length - length.checked_rem(frame)?]));
            }
            _ => {}
        }
        rest = body.get(length.next_multiple_of(2)..)?;
    }
}

/// Without the ID3 tags at either end.
fn without_tags(file: &[u8]) -> &[u8] {
    let start = match file {
        [b'I', b'D', b'3', _, _, flags, a, b, c, d, ..] => {
            let length = [a, b, c, d].iter().fold(0, |length, byte| length << 7 | usize::from(**byte));
            length + if flags & 0x10 == 0 { 10 } else { 20 }
        }
        _ => 0,
    };
    let end =
        file.len().checked_sub(128).filter(|tag| file[*tag..].starts_with(b"TAG")).unwrap_or(file.len());
    file.get(start..end).unwrap_or_default()
}

/// Without the encoder's first frame, which states this part's length: players would stop there.
fn mp3_frames(file: &[u8]) -> &[u8] {
    let frames = without_tags(file);
    let first = mp3_frame_length(frames).and_then(|length| frames.get(..length)).unwrap_or_default();
    let is_index = first.windows(4).take(40).any(|mark| matches!(mark, b"Xing" | b"Info" | b"VBRI"));
    if is_index { &frames[first.len()..] } else { frames }
}

fn mp3_frame_length(frame: &[u8]) -> Option<usize> {
    let [_, second, third] = frame.first_chunk::<3>()?.map(usize::from);
    let version = second >> 3 & 3;
    let (factor, kilobits) = match version {
        3 => (144_000, [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320]),
        _ => (72_000, [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160]),
    };
    let rate: usize = [44_100, 48_000, 32_000].get(third >> 2 & 3)? / [4, 4, 2, 1][version];
    Some(factor * kilobits.get(third >> 4)? / rate + (third >> 1 & 1))
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::vec,
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn damaged_audio_is_refused_or_joined_into_no_more_than_it_was(
            start in prop::sample::select(vec![&b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0"[..], b"ID3\x04\0\0\0\0\0", b"\xff\xfb"]),
            middle in vec(any::<u8>(), 16),
            rest in vec(any::<u8>(), 0..300),
        ) {
            let part = [start, &middle, b"data", &rest].concat();
            if let Ok((_, joined)) = super::join(vec![part.clone(), part.clone()]) {
                prop_assert!(joined.len() <= 2 * part.len());
            }
        }
    }
}

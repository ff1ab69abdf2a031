//! Seeded property tests of the worker protocol's decoder. `plugins/script/fuzz` has the same checks for a fuzzer.

use bytes::BytesMut;
use hookyard_script::frame::{self, Frame, FrameDecoder, Verb};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio_util::codec::Decoder;

/// The frames in `bytes` when they arrive `step` at a time, and whether they ended in garbage.
fn decode(bytes: &[u8], step: usize) -> (Vec<Frame>, bool) {
    let (mut decoder, mut buffer, mut frames) = (FrameDecoder::default(), BytesMut::new(), Vec::new());
    for chunk in bytes.chunks(step) {
        buffer.extend_from_slice(chunk);
        while let Some(frame) = decoder.decode(&mut buffer).transpose() {
            let Ok(frame) = frame else { return (frames, true) };
            frames.push(frame);
        }
    }
    (frames, false)
}

fn encode(frames: &[Frame]) -> BytesMut {
    let mut out = BytesMut::new();
    frames
        .iter()
        .for_each(|each| frame::write(&mut out, each.verb, each.id, &each.target, &each.attachments, &each.body));
    out
}

fn frames() -> impl Strategy<Value = Vec<Frame>> {
    let fields =
        (prop::sample::select(&Verb::ALL), any::<u64>(), "[^\t\n]{0,12}", "[^\t\n]{0,12}", "[^\n]{0,40}(\t[a-z]*)?");
    let frame = fields.prop_map(|(verb, id, target, attachments, body)| Frame {
        verb,
        id,
        target: target.into(),
        attachments: attachments.into(),
        body: body.into(),
    });
    prop::collection::vec(frame, 1..6)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn frames_come_back_however_the_bytes_are_split(frames in frames(), step in 1..64_usize) {
        prop_assert_eq!(decode(&encode(&frames), step), (frames, false));
    }

    #[test]
    fn a_damaged_byte_spares_the_frames_before_it(frames in frames(), at: prop::sample::Index, byte: u8, step in 1..64_usize) {
        let mut bytes = encode(&frames);
        let at = at.index(bytes.len());
        let whole = bytes[..at].iter().filter(|byte| **byte == b'\n').count();
        bytes[at] = byte;
        let (decoded, _) = decode(&bytes, step);
        prop_assert_eq!(&decoded[..whole], &frames[..whole]);
        prop_assert_eq!(decoded, decode(&bytes, bytes.len()).0);
    }

    #[test]
    fn garbage_is_refused_without_waiting_for_a_line_break(frames in frames(), garbage in "[A-Z{\u{0}][^\n]{0,20}") {
        let bytes = [&encode(&frames)[..], garbage.as_bytes()].concat();
        prop_assert_eq!(decode(&bytes, 7), (frames, true));
    }
}

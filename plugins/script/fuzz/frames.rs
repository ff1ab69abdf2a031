//! Whatever a worker writes, decoding it does not panic, and a frame that is accepted means the same when written again.
#![no_main]

use bytes::BytesMut;
use hookyard_kernel::wire::{Payload};
use hookyard_script::frame::{self, FrameDecoder};
use tokio_util::codec::Decoder;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((step, bytes)) = input.split_first() else { return };
    let (mut decoder, mut buffer) = (FrameDecoder::default(), BytesMut::new());
    for chunk in bytes.chunks(usize::from(*step) + 1) {
        buffer.extend_from_slice(chunk);
        while let Some(decoded) = decoder.decode(&mut buffer).transpose() {
            let Ok(decoded) = decoded else { return };
            let mut again = BytesMut::new();
            frame::write(&mut again, decoded.verb, decoded.id, &decoded.target, &decoded.attachments, &decoded.body);
            assert_eq!(FrameDecoder::default().decode(&mut again).ok().flatten().as_ref(), Some(&decoded));

            drop(Payload::from(decoded.body.clone()).decode::<hookyard_kernel::Error>());
            let hooks = hookyard_api::hook::built_in();
            let hook = hooks.all().nth(decoded.id as usize % hooks.all().count());
            if let Some(Ok(event)) = hook.map(|hook| hook.parse(decoded.body)) {
                assert!(event.to_json().is_ok());
            }
        }
    }
});

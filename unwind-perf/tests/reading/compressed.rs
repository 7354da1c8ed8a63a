use zstd_safe::{CCtx, InBuffer, OutBuffer};

use crate::builder::{Builder, record, words};
use crate::{assert_one_warning, times};

/// As perf does it: one stream that is flushed, and never ended.
fn compress(bytes: &[u8], repeats: usize) -> Vec<u8> {
    let (mut context, mut compressed) = (CCtx::create(), Vec::with_capacity(1 << 20));
    let mut output = OutBuffer::around(&mut compressed);
    for _ in 0..repeats {
        let mut input = InBuffer::around(bytes);
        while input.pos() < bytes.len() {
            context.compress_stream(&mut output, &mut input).unwrap();
        }
    }
    assert_eq!(context.flush_stream(&mut output), Ok(0));
    compressed
}

#[test]
fn records_straddle_compressed_records_of_both_kinds() {
    let mut plain = Builder::new();
    for time in 0..10_000 {
        plain.sample(time, 7, 7, &[time]);
    }
    let mut builder = Builder::new();
    for (index, piece) in compress(&plain.records, 1).chunks(501).enumerate() {
        match index % 2 {
            0 => builder.raw(81, 0, piece),
            _ => builder.raw(83, 0, &[&words(&[piece.len() as u64]), piece, &[0; 3]].concat()),
        };
        // Records between them must not wear out the decompressor's patience.
        for _ in 0..20 {
            builder.round();
        }
    }
    assert_eq!(times(builder.file()), ((0..10_000).collect(), vec![]));
}

#[test]
fn corrupt_compressed_data_is_named() {
    let mut builder = Builder::new();
    let (seen, warnings) =
        times(builder.sample(1, 7, 7, &[1]).raw(81, 0, b"this is not zstd").file());
    assert_eq!(seen, [1]);
    assert_one_warning(&warnings, "compressed data is corrupt");
}

#[test]
fn expansion_is_limited() {
    let bomb = compress(&record(99, 0, &[0; 32_760]), 8300);
    assert_one_warning(&times(Builder::new().raw(81, 0, &bomb).file()).1, "limit of 256 MiB");
}

#[test]
fn the_window_is_limited() {
    let with_window = |log2: u8| {
        let sample = Builder::new().sample(1, 7, 7, &[1]).records.clone();
        let raw_block = (sample.len() as u32) << 3;
        let header = [0x28, 0xb5, 0x2f, 0xfd, 0, (log2 - 10) << 3];
        let frame = [&header, &raw_block.to_le_bytes()[..3], &sample].concat();
        times(Builder::new().raw(81, 0, &frame).file())
    };
    assert_eq!(with_window(27), (vec![1], vec![]));
    assert_one_warning(&with_window(28).1, "limit of 128 MiB");
}

//! Seeded tests of recovery from torn writes, corruption and reused space.

use std::collections::VecDeque;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use super::disk::MemoryDisk;
use super::error::LogError;
use super::format::{
    BLOCK_BYTES, ENTRY_HEADER_BYTES, EntryHeader, FIRST_ENTRY_OFFSET, SECTOR_BYTES, compute_extent_bytes,
};
use super::log::{ALLOCATION_BYTES, Log};

const LOG_ID: u128 = 0x0123_4567_89ab_cdef_fedc_ba98_7654_3210;
const FIRST_ENTRY: usize = FIRST_ENTRY_OFFSET as usize;

fn create_log() -> (Log, Arc<MemoryDisk>) {
    let disk = Arc::new(MemoryDisk::default());
    (Log::create(disk.clone(), LOG_ID, 0).unwrap(), disk)
}

fn create_disk(bytes: &[u8]) -> Arc<MemoryDisk> {
    Arc::new(MemoryDisk(Mutex::new(bytes.into())))
}

fn copy_bytes(disk: &MemoryDisk) -> Vec<u8> {
    disk.0.lock().clone()
}

fn generate_payload(rng: &mut Rng, max_bytes: usize) -> Vec<u8> {
    let mut payload = vec![0; rng.usize(..max_bytes)];
    rng.fill(&mut payload);
    payload
}

fn append_payload(log: &mut Log, payload: &[u8]) {
    let pending_entry = log.write_payload(payload).unwrap();
    log.append(pending_entry).unwrap();
}

fn append_random_payloads(log: &mut Log, rng: &mut Rng, entry_count: usize) -> Vec<Vec<u8>> {
    let payloads = Vec::from_iter((0..entry_count).map(|_| generate_payload(rng, 1500)));
    for payload in &payloads {
        append_payload(log, payload);
    }
    payloads
}

fn read_payloads(log: &Log, purged_index: u64) -> Vec<Vec<u8>> {
    let indexes = purged_index + 1..=log.get_last_index();
    indexes.map(|index| log.read_entry(index).unwrap().unwrap()).collect()
}

/// Asserts that opening a file with `bytes` fails and does not modify it, and returns the error.
#[track_caller]
fn assert_open_fails(bytes: &[u8], log_id: u128, purged_index: u64) -> LogError {
    let disk = create_disk(bytes);
    let error = Log::open(disk.clone(), log_id, purged_index)
        .err()
        .expect("the log was opened");
    assert!(copy_bytes(&disk) == bytes, "the file was modified");
    error
}

#[test]
fn random_appends_purges_truncations_and_reopenings_match_a_model_in_bounded_space() {
    for seed in 0..3 {
        let mut rng = Rng::with_seed(seed);
        let (mut log, disk) = create_log();
        let mut model = VecDeque::new();
        let mut purged_index = 0;
        for _ in 0..600 {
            let retained_count = rng.usize(..=model.len());
            match rng.u8(..20) {
                0 => log = Log::open(disk.clone(), LOG_ID, purged_index).unwrap(),
                1 => {
                    model.truncate(retained_count);
                    log.truncate_after(purged_index + retained_count as u64).unwrap();
                }
                2..6 => {
                    purged_index += model.drain(..model.len() - retained_count).count() as u64;
                    log.purge_through(purged_index);
                }
                6 => drop(log.write_and_sync_payload(&generate_payload(&mut rng, 9000)).unwrap()),
                _ => {
                    model.push_back(generate_payload(&mut rng, 9000));
                    append_payload(&mut log, model.back().unwrap());
                }
            }
            assert!(model == read_payloads(&log, purged_index), "seed {seed}");
            assert!(log.read_entry(purged_index).unwrap().is_none());
            assert!(log.read_entry(log.get_last_index() + 1).unwrap().is_none());
            let extent_sizes = model.iter().map(|payload| compute_extent_bytes(payload.len() as u64));
            assert_eq!(log.get_size_bytes(), extent_sizes.sum());
        }
        assert_eq!(copy_bytes(&disk).len() as u64, ALLOCATION_BYTES, "seed {seed}");
    }
}

#[test]
fn torn_last_entry_is_dropped_whichever_of_its_sectors_were_written() {
    let mut dropped_count = 0;
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let (mut log, disk) = create_log();
        // The later entries overwrite those that are purged.
        let purged_index = append_random_payloads(&mut log, &mut rng, 10).len() as u64;
        log.purge_through(purged_index);
        let mut expected = append_random_payloads(&mut log, &mut rng, seed as usize % 4);
        let mut torn_bytes = copy_bytes(&disk);
        let last_payload = generate_payload(&mut rng, 2500);
        append_payload(&mut log, &last_payload);
        let complete_bytes = copy_bytes(&disk);
        let complete_sectors = complete_bytes.chunks(SECTOR_BYTES as usize);
        for (sector, complete_sector) in torn_bytes.chunks_mut(SECTOR_BYTES as usize).zip(complete_sectors) {
            if rng.bool() {
                sector.copy_from_slice(complete_sector);
            }
        }
        if torn_bytes[FIRST_ENTRY..] == complete_bytes[FIRST_ENTRY..] {
            expected.push(last_payload);
        } else {
            dropped_count += 1;
        }

        let disk = create_disk(&torn_bytes);
        let mut log = Log::open(disk.clone(), LOG_ID, purged_index).unwrap();
        assert!(read_payloads(&log, purged_index) == expected, "seed {seed}");
        expected.extend(append_random_payloads(&mut log, &mut rng, 2));
        let log = Log::open(disk, LOG_ID, purged_index).unwrap();
        assert!(read_payloads(&log, purged_index) == expected, "seed {seed}");
    }
    assert!((50..100).contains(&dropped_count), "{dropped_count}");
}

#[test]
fn file_that_ends_inside_its_last_entry_keeps_the_earlier_entries() {
    let (mut log, disk) = create_log();
    append_payload(&mut log, b"first");
    append_payload(&mut log, &[7; 600]);
    let last_offset = FIRST_ENTRY + SECTOR_BYTES as usize;
    let bytes = copy_bytes(&disk);
    for length in (last_offset..last_offset + ENTRY_HEADER_BYTES + 600).step_by(7) {
        let log = Log::open(create_disk(&bytes[..length]), LOG_ID, 0).unwrap();
        assert_eq!(read_payloads(&log, 0), [b"first"], "length {length}");
    }
}

#[test]
fn corruption_of_any_byte_before_the_last_entry_is_rejected_unmodified() {
    let mut rng = Rng::with_seed(1);
    let (mut log, disk) = create_log();
    let payloads = append_random_payloads(&mut log, &mut rng, 4);
    let mut bytes = copy_bytes(&disk);
    bytes.truncate(FIRST_ENTRY + log.get_size_bytes() as usize);
    let mut open_corrupted = |offset: usize| {
        let mut corrupted_bytes = bytes.clone();
        corrupted_bytes[offset] ^= rng.u8(1..);
        assert_open_fails(&corrupted_bytes, LOG_ID, 0)
    };
    for offset in 0..40 {
        assert!(matches!(open_corrupted(offset), LogError::CorruptedHeader));
    }
    let mut entry_offset = FIRST_ENTRY;
    for (payload, expected_index) in payloads[..3].iter().zip(1..) {
        for offset in entry_offset..entry_offset + ENTRY_HEADER_BYTES + payload.len() {
            let error = open_corrupted(offset);
            assert!(
                matches!(error, LogError::CorruptedEntry { index } if index == expected_index),
                "{error}"
            );
        }
        entry_offset += compute_extent_bytes(payload.len() as u64) as usize;
    }
}

#[test]
fn loss_of_an_entry_before_the_last_block_is_rejected_unmodified() {
    let (mut log, disk) = create_log();
    let count_before_last_block = (2 * BLOCK_BYTES - FIRST_ENTRY_OFFSET) / SECTOR_BYTES;
    for _ in 0..count_before_last_block + 3 {
        append_payload(&mut log, b"one sector");
    }
    let bytes = copy_bytes(&disk);
    for remaining_count in 0..count_before_last_block {
        let truncated_bytes = &bytes[..(FIRST_ENTRY_OFFSET + remaining_count * SECTOR_BYTES) as usize];
        let mut zeroed_bytes = truncated_bytes.to_vec();
        zeroed_bytes.resize(bytes.len(), 0);
        for corrupted_bytes in [truncated_bytes, &zeroed_bytes] {
            let error = assert_open_fails(corrupted_bytes, LOG_ID, 0);
            assert!(
                matches!(error, LogError::CorruptedEntry { index } if index == remaining_count + 1),
                "{error}"
            );
        }
    }
}

#[test]
fn log_that_is_empty_foreign_or_starts_after_the_purged_index_is_rejected_unmodified() {
    let (mut log, disk) = create_log();
    append_payload(&mut log, b"first");
    log.purge_through(1);
    append_payload(&mut log, b"second");
    let bytes = copy_bytes(&disk);
    assert!(matches!(assert_open_fails(&[], LOG_ID, 1), LogError::CorruptedHeader));
    assert!(matches!(assert_open_fails(&bytes, LOG_ID + 1, 1), LogError::IdMismatch));
    assert!(matches!(
        assert_open_fails(&bytes, LOG_ID, 0),
        LogError::CorruptedEntry { index: 1 }
    ));
}

#[test]
fn entries_of_an_earlier_log_in_the_file_are_ignored() {
    let (mut log, disk) = create_log();
    append_random_payloads(&mut log, &mut Rng::with_seed(1), 5);
    let mut log = Log::create(disk.clone(), LOG_ID + 1, 0).unwrap();
    append_payload(&mut log, b"new");
    assert_eq!(read_payloads(&Log::open(disk, LOG_ID + 1, 0).unwrap(), 0), [b"new"]);
}

#[test]
fn payload_that_imitates_an_entry_is_ignored() {
    let imitated_offset = FIRST_ENTRY_OFFSET + SECTOR_BYTES;
    // An entry of another log at the right offset, and one of this log that was copied from another offset.
    for (log_id, offset) in [(LOG_ID + 1, imitated_offset), (LOG_ID, FIRST_ENTRY_OFFSET)] {
        let source_disk = MemoryDisk::default();
        EntryHeader::new(offset, 2, b"").write(&source_disk, log_id).unwrap();
        let mut payload = vec![0; SECTOR_BYTES as usize - ENTRY_HEADER_BYTES];
        payload.extend(&copy_bytes(&source_disk)[offset as usize..]);

        let (mut log, disk) = create_log();
        append_payload(&mut log, &payload);
        assert_eq!(read_payloads(&Log::open(disk, LOG_ID, 0).unwrap(), 0), [payload]);
    }
}

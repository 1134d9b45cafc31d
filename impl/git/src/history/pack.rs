//! Stores objects durably as one pack without deltas, laid out as gitformat-pack(5) says.
//!
//! libgit2's own writer searches for deltas, parses its output again to index it, and syncs only
//! under a process-wide switch.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use git2::{ObjectType, Oid};
use sha1::{Digest, Sha1};

use super::loose::temporary_file;
use super::objects::Object;
use crate::refs::{Sharing, write_out};

const SHORT: usize = 512;

/// Where an object lies in the pack.
struct Placed {
    id: Oid,
    crc: u32,
    offset: u32,
}

pub(super) fn write(folder: &Path, objects: &[(Oid, Object)], sharing: Sharing) -> io::Result<()> {
    let (mut pack, placed) = encode(objects)?;
    let checksum: [u8; 20] = Sha1::digest(&pack).into();
    pack.extend(checksum);
    let index = index(placed, checksum);
    let checksum = Oid::from_bytes(&checksum).map_err(io::Error::other)?;

    if !folder.is_dir() {
        sharing.create_dir_all(folder)?;
        sync_folder(&folder.join(".."))?;
    }
    let written_file = |prefix, content: &[u8]| {
        let mut file = temporary_file(folder, prefix, sharing)?;
        file.write_all(content)?;
        write_out(file.as_file(), false).map(|()| file)
    };
    let pack = written_file("tmp_pack_", &pack)?;
    let index = written_file("tmp_idx_", &index)?;
    // One flush serves both, as for loose objects.
    write_out(pack.as_file(), true)?;
    index.as_file().sync_all()?;
    // Readers find a pack through its index, so the index appears last.
    pack.persist(folder.join(format!("pack-{checksum}.pack")))?;
    index.persist(folder.join(format!("pack-{checksum}.idx")))?;
    sync_folder(folder)
}

fn encode(objects: &[(Oid, Object)]) -> io::Result<(Vec<u8>, Vec<Placed>)> {
    let mut pack = b"PACK\0\0\0\x02".to_vec();
    pack.extend(in_31_bits(objects.len())?.to_be_bytes());
    let mut placed = Vec::with_capacity(objects.len());
    let [mut compressing, mut storing] =
        [Compression::fast(), Compression::none()].map(|level| ZlibEncoder::new(Vec::new(), level));
    for (id, (kind, data)) in objects {
        let start = pack.len();
        push_header(&mut pack, *kind, data.len());
        // Trees and short commits are mostly ids, which take long to compress and shrink little.
        let encoder = if *kind == ObjectType::Tree || data.len() < SHORT {
            &mut storing
        } else {
            &mut compressing
        };
        encoder.write_all(data)?;
        pack.extend(encoder.reset(Vec::new())?);
        let mut crc = Crc::new();
        crc.update(&pack[start..]);
        placed.push(Placed { id: *id, crc: crc.sum(), offset: in_31_bits(start)? });
    }
    Ok((pack, placed))
}

/// Larger offsets need another table in the index. Objects are stored long before they get there.
fn in_31_bits(number: usize) -> io::Result<u32> {
    i32::try_from(number).map(i32::unsigned_abs).map_err(|_| io::ErrorKind::FileTooLarge.into())
}

fn push_header(pack: &mut Vec<u8>, kind: ObjectType, size: usize) {
    // libgit2 numbers the kinds as packs do.
    let mut byte = (kind.raw() as u8) << 4 | (size & 0x0f) as u8;
    let mut rest = size >> 4;
    while rest != 0 {
        pack.push(byte | 0x80);
        byte = (rest & 0x7f) as u8;
        rest >>= 7;
    }
    pack.push(byte);
}

fn index(mut placed: Vec<Placed>, pack_checksum: [u8; 20]) -> Vec<u8> {
    placed.sort_unstable_by_key(|object| object.id);
    let mut index = b"\xfftOc\0\0\0\x02".to_vec();
    for first_byte in 0..=u8::MAX {
        let count = placed.partition_point(|object| object.id.as_bytes()[0] <= first_byte);
        index.extend((count as u32).to_be_bytes());
    }
    index.extend(placed.iter().flat_map(|object| object.id.as_bytes()));
    index.extend(placed.iter().flat_map(|object| object.crc.to_be_bytes()));
    index.extend(placed.iter().flat_map(|object| object.offset.to_be_bytes()));
    index.extend(pack_checksum);
    index.extend(Sha1::digest(&index));
    index
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    // Only Unix can open a folder to sync it.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

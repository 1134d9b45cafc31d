//! Merges lines with xdiff, the code that git merges with.
//!
//! libgit2 carries a copy of it, but its own functions do not offer git's histogram method. These
//! declarations follow `deps/xdiff/xdiff.h` of libgit2 1.9, which is linked statically.

use std::ffi::{c_char, c_int, c_long, c_ulong, c_void};
use std::ptr;

use crate::history::error::{HistoryError, Result};

const NEED_MINIMAL: c_ulong = 1;
const PATIENCE: c_ulong = 1 << 14;
const HISTOGRAM: c_ulong = 1 << 15;
const LEVEL_ZEALOUS: c_int = 2;
const FAVOR_UNION: c_int = 3;
const STYLE_DIFF3: c_int = 1;
const STYLE_ZEALOUS_DIFF3: c_int = 2;

/// `mmfile_t` and `mmbuffer_t`.
#[repr(C)]
struct Buffer {
    start: *const u8,
    size: c_long,
}

/// `xpparam_t`.
#[repr(C)]
struct DiffParameters {
    flags: c_ulong,
    ignored_patterns: *const c_void,
    ignored_pattern_count: usize,
    anchors: *const c_void,
    anchor_count: usize,
}

/// `xmparam_t`.
#[repr(C)]
struct MergeParameters {
    diff: DiffParameters,
    marker_size: c_int,
    level: c_int,
    favor: c_int,
    style: c_int,
    labels: [*const c_char; 3],
}

unsafe extern "C" {
    /// Gives the number of conflicts, or less than 0 if memory ran out.
    fn xdl_merge(
        base: *const Buffer,
        ours: *const Buffer,
        theirs: *const Buffer,
        parameters: *const MergeParameters,
        result: *mut Buffer,
    ) -> c_int;
}

/// How lines are aligned, and how far conflicts are narrowed. Both can decide if a merge is clean.
#[derive(Clone, Copy)]
pub(in crate::history) struct LineMerger {
    algorithm: c_ulong,
    style: c_int,
}

impl Default for LineMerger {
    fn default() -> Self {
        Self { algorithm: HISTOGRAM, style: 0 }
    }
}

impl LineMerger {
    /// From the values of `diff.algorithm` and `merge.conflictStyle`.
    pub(in crate::history) fn new(algorithm: Option<&str>, style: Option<&str>) -> Result<Self> {
        let algorithm = match algorithm.map(str::to_lowercase).as_deref() {
            None | Some("histogram") => HISTOGRAM,
            Some("myers" | "default") => 0,
            Some("minimal") => NEED_MINIMAL,
            Some("patience") => PATIENCE,
            Some(other) => {
                return Err(HistoryError::Config(format!(
                    "diff.algorithm is `{}`, not histogram, myers, minimal or patience",
                    other.escape_debug()
                )));
            }
        };
        let style = match style {
            Some("diff3") => STYLE_DIFF3,
            Some("zdiff3") => STYLE_ZEALOUS_DIFF3,
            Some(_) | None => 0,
        };
        Ok(Self { algorithm, style })
    }

    /// Merges the base, ours and theirs, none of them binary. Says whether the text is free of
    /// conflict markers. With `union`, a conflict keeps both sides' lines instead.
    pub(super) fn merge(self, texts: [&[u8]; 3], union: bool) -> Result<(Vec<u8>, bool)> {
        // A text that is not binary is under 1 GiB.
        let [base, ours, theirs] =
            texts.map(|text| Buffer { start: text.as_ptr(), size: text.len() as c_long });
        let parameters = MergeParameters {
            diff: DiffParameters {
                flags: self.algorithm,
                ignored_patterns: ptr::null(),
                ignored_pattern_count: 0,
                anchors: ptr::null(),
                anchor_count: 0,
            },
            marker_size: 0,
            level: LEVEL_ZEALOUS,
            favor: if union { FAVOR_UNION } else { 0 },
            style: self.style,
            labels: [ptr::null(); 3],
        };
        let mut result = Buffer { start: ptr::null(), size: 0 };
        // xdiff uses libgit2's allocator.
        libgit2_sys::init();
        // SAFETY: xdiff only reads the inputs, within their sizes, and keeps no pointer. It leaves
        // `result` null, or pointing at `size` bytes that are ours to free with that allocator.
        let (conflicts, text) = unsafe {
            let conflicts = xdl_merge(&base, &ours, &theirs, &parameters, &mut result);
            let text = match result.start.is_null() {
                true => Vec::new(),
                false => std::slice::from_raw_parts(result.start, result.size as usize).to_vec(),
            };
            libgit2_sys::git_merge_file_result_free(&mut libgit2_sys::git_merge_file_result {
                ptr: result.start.cast(),
                ..std::mem::zeroed()
            });
            (conflicts, text)
        };
        if conflicts < 0 {
            return Err(git2::Error::from_str("there is not enough memory to merge a file").into());
        }
        Ok((text, conflicts == 0))
    }
}

//! Reads tensors from safetensors files.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use candle_core::DType;
use memmap2::{Mmap, MmapOptions};
use safetensors::tensor::TensorInfo;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use crate::{Error, Result};

/// The tensors of a model that have not been taken yet.
pub(crate) struct Weights {
    shards: Vec<Shard>,
    tensors: BTreeMap<String, (usize, TensorInfo)>,
}

struct Shard {
    path: PathBuf,
    file: File,
    data_start: usize,
}

/// One tensor's little-endian floats, row by row. Each is mapped alone, so that loading never holds a
/// whole file in memory beside its converted copy.
pub(crate) struct Stored {
    pub(crate) bytes: Mmap,
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
}

impl Weights {
    pub(crate) fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut weights = Self { shards: Vec::new(), tensors: BTreeMap::new() };
        for (index, path) in paths.iter().enumerate() {
            let file = File::open(path).map_err(|error| Error::unreadable(path, error))?;
            let whole = map(&file, path, &MmapOptions::new())?;
            let (header_len, header) = SafeTensors::read_metadata(&whole).map_err(|error| match error {
                SafeTensorError::HeaderTooSmall
                | SafeTensorError::InvalidHeaderLength
                | SafeTensorError::MetadataIncompleteBuffer => Error::damaged(path, "it is cut off"),
                error => Error::damaged(path, format!("not safetensors: {error}")),
            })?;
            let tensors = header.tensors().into_iter();
            weights.tensors.extend(tensors.map(|(name, info)| (name, (index, info.clone()))));
            let data_start = size_of::<u64>() + header_len;
            weights.shards.push(Shard { path: path.clone(), file, data_start });
        }
        Ok(weights)
    }

    /// Takes the tensor `name`, which must have this shape.
    pub(crate) fn take(&mut self, name: &str, shape: &[usize]) -> Result<Stored> {
        let wrong = |problem| Error::WrongWeights { tensor: name.to_owned(), problem };
        let (shard, info) = self.tensors.remove(name).ok_or_else(|| wrong("is absent".to_owned()))?;
        let dtype = match info.dtype {
            Dtype::BF16 => DType::BF16,
            Dtype::F16 => DType::F16,
            Dtype::F32 => DType::F32,
            other => {
                return Err(Error::UnsupportedFeature { feature: format!("{other} weights (`{name}`)") });
            }
        };
        if info.shape != shape {
            return Err(wrong(format!("has the shape {:?}, not {shape:?}", info.shape)));
        }
        let Shard { path, file, data_start } = &self.shards[shard];
        let (start, end) = info.data_offsets;
        let bytes = map(file, path, MmapOptions::new().offset((data_start + start) as u64).len(end - start))?;
        Ok(Stored { bytes, dtype, shape: info.shape })
    }

    /// Refuses a model with a tensor that was not taken, since leaving it out would change the results.
    pub(crate) fn finish(self) -> Result<()> {
        // Some checkpoints store the rope frequencies, or a copy of a tied head.
        let is_redundant = |name: &str| name.ends_with("rotary_emb.inv_freq") || name == "lm_head.weight";
        match self.tensors.keys().find(|name| !is_redundant(name)) {
            Some(name) => Err(Error::UnsupportedFeature { feature: format!("the tensor `{name}`") }),
            None => Ok(()),
        }
    }
}

fn map(file: &File, path: &Path, range: &MmapOptions) -> Result<Mmap> {
    // SAFETY: the map is read only while the model loads. As with any mapped file, nothing may rewrite it
    // in place meanwhile; the hub's clients replace files by renaming.
    unsafe { range.map(file) }.map_err(|error| Error::unreadable(path, error))
}

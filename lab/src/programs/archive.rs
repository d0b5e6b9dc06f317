//! Taking programs out of conda's two package formats.

use std::{fs::File, io::Read, path::Path};

use anyhow::Result;

use super::pins::{Format, Package};

pub fn unpack(package: &Package, file: &Path, bin: &Path) -> Result<()> {
    let file = File::open(file)?;
    match package.format {
        Format::TarBz2 => take_programs(package, bzip2::read::MultiBzDecoder::new(file), bin),
        Format::Conda => {
            let mut zip = zip::ZipArchive::new(file)?;
            let payload = zip.by_name(&format!("pkg-{}.tar.zst", package.stem()))?;
            take_programs(package, zstd::Decoder::new(payload)?, bin)
        }
    }
}

fn take_programs(package: &Package, tar: impl Read, bin: &Path) -> Result<()> {
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?;
        let wanted = package.programs.iter().find(|program| path == Path::new("bin").join(program));
        if let Some(program) = wanted {
            entry.unpack(bin.join(program))?;
        }
    }
    Ok(())
}

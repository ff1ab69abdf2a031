//! The `read` tool.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hookyard_api::domains::tool::{Content, ToolResult};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, MAX_LINE, MAX_OUTPUT, Outcome, on_disk, result, shown};

pub const DESCRIPTION: &str = "Reads a text file as numbered lines, lists a directory, or shows an image or a PDF. \
    One call gives at most 2000 lines or 50 KB, and says where to go on from.";

const MAX_LINES: usize = 2000;

/// In base64 this stays below the 5 MB that providers take.
const MAX_MEDIA: u64 = 3_700_000;

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    /// The file or directory.
    path: PathBuf,
    /// The line or entry to start at, counting from 1.
    offset: Option<usize>,
    /// The most lines or entries to give.
    limit: Option<NonZeroUsize>,
}

pub async fn read(call: Call, Input { path, offset, limit }: Input) -> Outcome {
    let skip = offset.unwrap_or(1).saturating_sub(1);
    let limit = limit.map_or(MAX_LINES, |limit| limit.get().min(MAX_LINES));
    on_disk(call.access(&path, "read").await?, move |path| {
        let about = fs::metadata(path)?;
        if about.is_dir() {
            return page(entries(path)?.into_iter().map(Ok), skip, limit);
        }
        // Reading a pipe or a device might never end.
        ensure!(about.is_file(), "it is not a regular file");
        let mut file = BufReader::new(File::open(path)?);
        let head = file.fill_buf()?;
        if let Some(mime) = hookyard_sessions::session::media_type(head) {
            ensure!(about.len() <= MAX_MEDIA, "it has {} bytes, and the limit for {mime} is {MAX_MEDIA}", about.len());
            return media(path, mime);
        }
        ensure!(!head.contains(&0), "it is a binary file");
        page((1..).map_while(|number| next_line(&mut file, number).transpose()), skip, limit)
    })
    .await
}

fn entries(directory: &Path) -> Result<Vec<String>> {
    let name = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry?;
        Ok(format!("{}{}", entry.file_name().display(), if entry.file_type()?.is_dir() { "/" } else { "" }))
    };
    let mut names = fs::read_dir(directory)?.map(name).collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// Holds no more of a long line than is shown.
fn next_line(file: &mut impl BufRead, number: usize) -> Result<Option<String>> {
    let mut line = Vec::new();
    file.take(MAX_LINE as u64 + 2).read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        file.skip_until(b'\n')?;
    }
    Ok((!line.is_empty()).then(|| format!("{number}: {}", shown(&line))))
}

fn page(lines: impl Iterator<Item = Result<String>>, skip: usize, limit: usize) -> Result<ToolResult> {
    let (mut text, mut seen) = (String::new(), 0);
    for line in lines {
        let line = line?;
        seen += 1;
        if seen <= skip {
            continue;
        }
        if seen - skip > limit || text.len() + line.len() > MAX_OUTPUT {
            write!(text, "[There is more. Go on with offset {seen}.]")?;
            return Ok(result(text, json!({ "truncated": true })));
        }
        writeln!(text, "{line}")?;
    }
    ensure!(skip == 0 || seen > skip, "offset {} is past its end, which is at {seen}", skip + 1);
    Ok(result(if seen == 0 { "[It is empty.]".into() } else { text }, json!({ "truncated": false })))
}

fn media(path: &Path, mime: &str) -> Result<ToolResult> {
    let uri = format!("data:{mime};base64,{}", BASE64_STANDARD.encode(fs::read(path)?));
    let name = path.file_name().map(|name| name.display().to_string());
    let mut result = ToolResult::text(format!("Read {} as {mime}.", path.display()));
    result.parts().push(Content::File { uri, mime: mime.into(), name });
    Ok(result)
}

//! Files that come with a prompt. They are read once, when it is admitted.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use hookyard_api::hook::events::{Part, PromptFile};
use hookyard_api::permission::{Access, Check};
use hookyard_kernel::{Error, ErrorKind, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use super::SessionInfo;
use super::history::text_part;
use crate::Context;

/// The most bytes in the files of one prompt.
pub const MAX_ATTACHED: usize = 20 << 20;

const TEXT: &str = "text/plain";

/// A file as it was when its prompt was admitted.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    /// Its bytes, in base64.
    pub data: String,
    /// `text/plain`, or the type of an image or a PDF.
    pub mime: String,
    /// Where it came from.
    pub source: AttachmentSource,
    /// What to call it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// Where an attachment came from.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum AttachmentSource {
    /// A `data:` URL.
    Inline,
    /// A file.
    Uri {
        /// Its `file:` URL.
        uri: String,
    },
}

impl Attachment {
    /// What a model is sent.
    pub(super) fn part(&self) -> Part {
        if self.mime != TEXT {
            return Part::Media {
                media_type: self.mime.clone(),
                media: self.data.clone(),
                filename: self.name.clone(),
                extra: Object::new(),
            };
        }
        let name = self.name.as_deref().unwrap_or("without a name");
        let text = BASE64_STANDARD.decode(&self.data).unwrap_or_default();
        text_part(format!("Attached file {name}:\n{}", String::from_utf8_lossy(&text)))
    }
}

/// Reads a prompt's files, each with the permission that the `read` tool would need.
pub(super) async fn read(
    ctx: &Context,
    session: &SessionInfo,
    files: Vec<PromptFile>,
) -> Result<Vec<Attachment>, Error> {
    let mut attachments = Vec::new();
    let mut bytes_left = MAX_ATTACHED;
    for (index, PromptFile { uri, mut name, .. }) in files.into_iter().enumerate() {
        let attachment = async {
            let (bytes, source) = match uri.strip_prefix("file://") {
                Some(path) => {
                    let path = percent_encoding::percent_decode_str(path).decode_utf8().map_err(invalid)?;
                    let path = Path::new(&*path);
                    if name.is_none() {
                        name = path.file_name().map(|name| name.to_string_lossy().into_owned());
                    }
                    (read_file(ctx, session, path, bytes_left).await?, AttachmentSource::Uri { uri: uri.clone() })
                }
                None => {
                    let url = data_url::DataUrl::process(&uri).map_err(|_| invalid("expected a file: or data: URL"))?;
                    (url.decode_to_vec().map_err(invalid)?.0, AttachmentSource::Inline)
                }
            };
            let too_large = || ErrorKind::TooLarge.because(format!("the files are over {} MiB", MAX_ATTACHED >> 20));
            bytes_left = bytes_left.checked_sub(bytes.len()).ok_or_else(too_large)?;
            Ok(Attachment { mime: kind(&bytes)?.into(), data: BASE64_STANDARD.encode(bytes), source, name })
        };
        attachments.push(attachment.await.map_err(|error: Error| error.within(format!("files[{index}]")))?);
    }
    Ok(attachments)
}

/// Reads a file, after checking permission. It stops one byte past the limit, which is enough to tell that it is too
/// large.
async fn read_file(ctx: &Context, session: &SessionInfo, path: &Path, bytes_left: usize) -> Result<Vec<u8>, Error> {
    let access = Access::of(ctx.location(), path, "read")?;
    for action in access.actions() {
        let check = Check { session_id: session.id.clone(), agent: session.agent.clone(), source: None, action };
        ctx.permission().assert(check).await?;
    }
    let read = async {
        // Opening a pipe would wait for a writer.
        if !tokio::fs::metadata(&access.path).await?.is_file() {
            return Err(std::io::Error::other("it is not a regular file"));
        }
        let mut bytes = Vec::new();
        tokio::fs::File::open(&access.path).await?.take(bytes_left as u64 + 1).read_to_end(&mut bytes).await?;
        Ok(bytes)
    };
    read.await.map_err(|error| invalid(error).within(path.display()))
}

/// The type of a file that starts with these bytes, if it is an image or a PDF that providers take.
pub fn media_type(start: &[u8]) -> Option<&'static str> {
    let mime = infer::get(start)?.mime_type();
    match mime {
        "image/png" | "image/jpeg" | "image/gif" | "image/webp" | "application/pdf" => Some(mime),
        _ => None,
    }
}

/// A file that providers do not take would fail every later request of the session, so it is refused here.
fn kind(bytes: &[u8]) -> Result<&'static str, Error> {
    match media_type(bytes) {
        Some(mime) => Ok(mime),
        _ if str::from_utf8(bytes).is_ok() => Ok(TEXT),
        _ => Err(invalid("it is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image")),
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    ErrorKind::Invalid.because(cause)
}

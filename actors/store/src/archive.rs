//! A whole store as one stream of JSON lines: a header with the format, an entry for each key, and a checksum.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use hookyard_kernel::wire::MAX_BYTES;
use hookyard_kernel::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha1_smol::Sha1;
use tokio::io::AsyncRead;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::store::check;
use super::{Entry, Existing, FORMAT, Space, Store, check_format, upgrade};

/// Room for the largest value in Base64, with its key.
const MAX_LINE: usize = 4 * MAX_BYTES;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Line {
    Hookyard { format: u32 },
    Entry { space: Space, key: String, value: String },
    End { sha1: String },
}

impl Line {
    fn of(Entry { space, key, value }: Entry, sum: &mut Sha1) -> Bytes {
        Self::Entry { space, key: BASE64_STANDARD.encode(key), value: BASE64_STANDARD.encode(value) }.write(sum)
    }

    fn write(&self, sum: &mut Sha1) -> Bytes {
        let text = json!(self).to_string();
        sum.update(text.as_bytes());
        (text + "\n").into()
    }
}

impl Store {
    /// The whole store as it is at one moment, credentials included.
    pub async fn export(&self) -> Result<impl Stream<Item = Result<Bytes, Error>> + Send + use<>, Error> {
        let entries = self.0.entries().await?;
        let mut sum = Sha1::new();
        let header = Line::Hookyard { format: FORMAT }.write(&mut sum);
        let rest = stream::try_unfold(Some((entries, sum)), async |state| {
            let Some((mut entries, mut sum)) = state else { return Ok(None) };
            match entries.try_next().await? {
                Some(entry) => {
                    let line = Line::of(entry, &mut sum);
                    Ok(Some((line, Some((entries, sum)))))
                }
                None => {
                    let last_line = Line::End { sha1: sum.digest().to_string() }.write(&mut sum);
                    Ok(Some((last_line, None)))
                }
            }
        });
        Ok(stream::iter([Ok(header)]).chain(rest))
    }

    /// Imports an export. If it is damaged or conflicts with the store, nothing is imported. Gives the number of
    /// entries.
    pub async fn import(&self, archive: impl AsyncRead + Send + 'static, existing: Existing) -> Result<u64, Error> {
        let lines = FramedRead::new(Box::pin(archive), LinesCodec::new_with_max_length(MAX_LINE));
        let reader = Reader { lines, number: 0, format: None, added: Vec::new(), sum: Sha1::new() };
        let entries = stream::try_unfold(reader, async |mut reader| match reader.next().await {
            Ok(Some(entry)) => Ok(Some((entry, reader))),
            Ok(None) => Ok(None),
            Err(why) => Err(ErrorKind::Invalid.because(format!("line {} of the export: {why:#}", reader.number))),
        });
        self.0.import(entries.boxed(), existing).await
    }
}

struct Reader<R> {
    lines: FramedRead<R, LinesCodec>,
    number: u64,
    /// `None` until the header has been read.
    format: Option<u32>,
    /// What an upgrade of the last entry has added, and is yet to be given.
    added: Vec<Entry>,
    sum: Sha1,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    /// The next line that is not blank.
    async fn line(&mut self) -> anyhow::Result<Option<String>> {
        loop {
            self.number += 1;
            match self.lines.try_next().await? {
                Some(text) if text.trim().is_empty() => {}
                text => return Ok(text),
            }
        }
    }

    /// The next entry. It is `None` at the end, and only if the checksum is right.
    async fn next(&mut self) -> anyhow::Result<Option<Entry>> {
        if let Some(added) = self.added.pop() {
            return Ok(Some(added));
        }
        loop {
            let Some(text) = self.line().await? else { anyhow::bail!("it is cut short") };
            // The parser's error is dropped, because it could quote a credential.
            match (serde_json::from_str(&text).ok(), self.format) {
                (Some(Line::Hookyard { format }), None) => {
                    check_format(format)?;
                    self.format = Some(format);
                }
                (_, None) => anyhow::bail!("this is not what `hookyard storage export` writes"),
                (Some(Line::Entry { space, key, value }), Some(format)) => {
                    let key = BASE64_STANDARD.decode(key)?;
                    let value = BASE64_STANDARD.decode(value)?.into();
                    check(&key)?;
                    self.sum.update(text.as_bytes());
                    let entry = Entry { space, key, value };
                    if format < FORMAT {
                        self.added = upgrade(&entry);
                    }
                    return Ok(Some(entry));
                }
                (Some(Line::End { sha1 }), _) => {
                    anyhow::ensure!(sha1 == self.sum.digest().to_string(), "the checksum shows that it is damaged");
                    anyhow::ensure!(self.line().await?.is_none(), "more follows its end");
                    return Ok(None);
                }
                _ => anyhow::bail!("it is malformed or cut short"),
            }
            self.sum.update(text.as_bytes());
        }
    }
}

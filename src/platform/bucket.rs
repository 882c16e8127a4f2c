//! The R2 bucket that is bound as `FILES`.

use super::{Env, Pipe, js};
use crate::error::{Error, Kind, Result};
use crate::model::{FileKey, FileLabel};
use std::collections::HashMap;
use std::ops::Range;
use wasm_bindgen::{JsCast, JsValue};
use worker::{Data, HttpMetadata, MultipartUpload, ResponseBody, UploadedPart};

/// So that the bucket may have other uses too.
const KEY_PREFIX: &str = "a2a-edge/";
const NAME: &str = "name";
const BROKEN: &str = "The upload broke off. Nothing of it is kept, so send it again.";

pub struct Bucket(worker::Bucket);

/// Bytes that pass from one body to another without entering the isolate.
pub struct Stream(pub(super) JsValue);

/// What is put. The bucket must know its length beforehand.
pub enum Source {
    Bytes(Vec<u8>),
    Stream(Stream),
}

impl Source {
    /// One of this length, with the pipe that feeds it.
    pub fn piped(length: u64) -> (Self, Pipe) {
        let (pipe, stream) = Pipe::open(Some(length));
        (Self::Stream(Stream(stream)), pipe.in_bulk())
    }
}

impl From<Source> for Data {
    fn from(source: Source) -> Self {
        match source {
            Source::Bytes(bytes) => Self::Bytes(bytes),
            Source::Stream(stream) => Self::ReadableStream(stream.0.unchecked_into()),
        }
    }
}

pub struct StoredFile(worker::Object);

impl StoredFile {
    pub fn size(&self) -> u64 {
        self.0.size()
    }

    pub fn etag(&self) -> String {
        self.0.http_etag()
    }

    pub fn label(&self) -> Result<FileLabel> {
        let media_type = self.0.http_metadata().content_type;
        Ok(FileLabel {
            name: self.0.custom_metadata().map_err(failed)?.remove(NAME),
            media_type: media_type.unwrap_or_else(|| FileLabel::ANY_TYPE.into()),
        })
    }

    /// For one that [`Bucket::get`] gave.
    pub fn stream(&self) -> Result<Stream> {
        match self.0.body().map(|body| body.response_body()) {
            Some(Ok(ResponseBody::Stream(stream))) => Ok(Stream(stream.into())),
            _ => Err(Error::internal("the bucket gave no body")),
        }
    }
}

/// An upload of unknown length. All its parts but the last must be of one size, of at least 5 MiB.
pub struct Parts {
    upload: MultipartUpload,
    uploaded: Vec<UploadedPart>,
}

impl Parts {
    pub async fn id(&self) -> String {
        self.upload.upload_id().await
    }

    pub async fn add(&mut self, part: Source) -> Result<()> {
        let number = self.uploaded.len() as u16 + 1;
        let uploaded = self.upload.upload_part(number, part).await;
        self.uploaded.push(uploaded.map_err(failed)?);
        Ok(())
    }

    pub async fn join(self) -> Result<()> {
        let joined = self.upload.complete(self.uploaded).await;
        joined.map(drop).map_err(failed)
    }
}

impl Bucket {
    pub fn of(env: &Env) -> Option<Self> {
        let binding = js::member(env, "FILES");
        let has = |method| js::member(&binding, method).is_function();
        // A service binding seems to have every method.
        let is_bucket = has("createMultipartUpload") && !has("fetch");
        is_bucket.then(|| Self(binding.unchecked_into()))
    }

    /// It stores all of the file, or nothing.
    pub async fn put(&self, file: FileKey, label: &FileLabel, source: Source) -> Result<()> {
        let (http, custom) = metadata(label);
        let put = self.0.put(key(file), source);
        let stored = put.http_metadata(http).custom_metadata(custom).execute();
        match stored.await {
            Ok(_) => Ok(()),
            // R2's own errors start with the name of the operation. Any other is the body's.
            Err(error) if error.to_string().contains("put: ") => Err(failed(error)),
            Err(_) => Err(Kind::UploadBroken.because(BROKEN)),
        }
    }

    pub async fn begin_parts(&self, file: FileKey, label: &FileLabel) -> Result<Parts> {
        let (http, custom) = metadata(label);
        let create = self.0.create_multipart_upload(key(file));
        let created = create.http_metadata(http).custom_metadata(custom).execute();
        Ok(Parts {
            upload: created.await.map_err(failed)?,
            uploaded: Vec::new(),
        })
    }

    /// This fails if they have been joined or dropped before. R2 drops any that are left after a week.
    pub async fn drop_parts(&self, file: FileKey, upload_id: &str) {
        if let Ok(upload) = self.0.resume_multipart_upload(key(file), upload_id) {
            let _ = upload.abort().await;
        }
    }

    pub async fn head(&self, file: FileKey) -> Result<Option<StoredFile>> {
        let found = self.0.head(key(file)).await.map_err(failed)?;
        Ok(found.map(StoredFile))
    }

    pub async fn get(
        &self,
        file: FileKey,
        range: Option<Range<u64>>,
    ) -> Result<Option<StoredFile>> {
        let mut get = self.0.get(key(file));
        if let Some(range) = range {
            get = get.range(worker::Range::OffsetWithLength {
                offset: range.start,
                length: range.end - range.start,
            });
        }
        Ok(get.execute().await.map_err(failed)?.map(StoredFile))
    }

    /// Up to 1,000 at once. One that is not there is no error.
    pub async fn delete(&self, files: impl Iterator<Item = FileKey>) -> Result<()> {
        let keys: Vec<String> = files.map(key).collect();
        if keys.is_empty() {
            return Ok(());
        }
        self.0.delete_multiple(keys).await.map_err(failed)
    }
}

fn key(file: FileKey) -> String {
    format!("{KEY_PREFIX}{file}")
}

fn metadata(label: &FileLabel) -> (HttpMetadata, HashMap<String, String>) {
    let http = HttpMetadata {
        content_type: Some(label.media_type.clone()),
        ..HttpMetadata::default()
    };
    let name = label.name.iter().map(|name| (NAME.into(), name.clone()));
    (http, name.collect())
}

fn failed(error: worker::Error) -> Error {
    Kind::Unavailable.because(format!("the bucket: {error}"))
}

//! JSON-RPC 2.0's envelope. Methods, error codes and HTTP statuses are each dialect's own.

use crate::error::{Error, Kind, Result};
use crate::json::read::{self, Object, Raw};
use crate::json::{Json, Out, object};

/// A request that has been read as far as its id, so that any later error can be answered with that.
pub struct Request<'a> {
    pub id: Option<Json>,
    body: &'a [u8],
    fields: Object<'a>,
}

pub struct Call<'a> {
    pub method: String,
    params: Option<&'a Raw>,
}

impl<'a> Request<'a> {
    /// This does not recurse, so too deep a body can be refused once its id is known.
    pub fn read(body: &'a [u8]) -> Result<Self> {
        let fields = read::outermost_object(body).map_err(|error| match error.kind {
            Kind::MalformedJson => error,
            _ => Kind::InvalidEnvelope.because("The body must be one JSON-RPC request object."),
        })?;
        let id = fields.get("id", id).map_err(not_a_request)?;
        Ok(Self { id, body, fields })
    }

    /// Checks the rest of the envelope.
    pub fn call(&self) -> Result<Call<'a>> {
        read::check_depth(self.body, read::MAX_DEPTH)?;
        self.fields
            .need("jsonrpc", |raw| read::choice(raw, &[("2.0", ())]))
            .map_err(not_a_request)?;
        Ok(Call {
            method: self.fields.need_text("method").map_err(not_a_request)?,
            params: self.fields.raw("params"),
        })
    }
}

impl<'a> Call<'a> {
    /// Absent parameters are read as an empty object.
    pub fn fields(&self) -> Result<Object<'a>> {
        match self.params {
            Some(raw) => read::object(raw).map_err(|error| error.at("params")),
            None => Ok(Object::EMPTY),
        }
    }

    pub fn params<T>(&self, decode: impl FnOnce(&Object<'a>) -> Result<T>) -> Result<T> {
        decode(&self.fields()?).map_err(|error| error.at("params"))
    }
}

fn not_a_request(error: Error) -> Error {
    error.with_kind(Kind::InvalidEnvelope)
}

/// A request's `id`. Every event of a stream repeats it.
pub fn id(raw: &Raw) -> Result<Json> {
    if matches!(raw.get().as_bytes(), [b'{' | b'[' | b't' | b'f', ..]) || raw.get().len() > 4096 {
        return Err(Error::invalid(
            "must be a string or a number, of at most 4 KiB",
        ));
    }
    Ok(Json::of_scalar(raw))
}

pub fn result<'a>(id: Option<&'a Json>, result: Out<'a>) -> Out<'a> {
    envelope(id, "result", result)
}

pub fn error<'a>(id: Option<&'a Json>, code: i64, message: String, data: Out<'a>) -> Out<'a> {
    let code = Out::Rendered(code.to_string().as_str().into());
    envelope(
        id,
        "error",
        object! { "code": code, "message": message, "data": data },
    )
}

fn envelope<'a>(id: Option<&'a Json>, field: &'a str, outcome: Out<'a>) -> Out<'a> {
    object! { "jsonrpc": "2.0", "id": id.map_or(Out::NULL, Out::from), field: outcome }
}

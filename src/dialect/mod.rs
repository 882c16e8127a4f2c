//! The dialects. Each is one module that owns its routes, decoding, encoding and errors, and calls
//! [`crate::service::Tasks`]. To add one, write a module whose `Api` is a [`Dialect`], and name it below.

mod told;

use crate::error::{Error, Kind, Result, excerpt};
use crate::exchange::Exchange;
use crate::http::Response;
use crate::platform::Outgoing;
use std::rc::Rc;

/// Declares each dialect's module, and offers it each request in turn.
macro_rules! dialects {
    ($($name:ident,)*) => {
        $(pub mod $name;)*

        /// `None` if the path is no dialect's.
        pub async fn serve(exchange: &Rc<Exchange>, verb: &str, path: &[&str]) -> Option<Outgoing> {
            $(
                if $name::Api::owns(path) {
                    return Some(serve_in::<$name::Api>(exchange, verb, path).await);
                }
            )*
            None
        }
    };
}

dialects! {
    rest,
    agentos,
    a2a,
    mcp,
    openai,
}

pub trait Dialect {
    type Route<'a>;

    /// Whether this path is answered in this dialect, also when it has no such route.
    fn owns(path: &[&str]) -> bool;

    fn route<'a>(verb: &str, path: &[&'a str]) -> Option<Self::Route<'a>>;

    async fn serve(route: Self::Route<'_>, exchange: &Rc<Exchange>) -> Result<Outgoing>;

    fn encode_error(error: &Error, path: &[&str], exchange: &Exchange) -> Response;

    /// What to tell someone who asked for a path that does not exist.
    fn advice(path: &[&str]) -> String {
        no_such_route(path)
    }
}

pub async fn serve_in<D: Dialect>(exchange: &Rc<Exchange>, verb: &str, path: &[&str]) -> Outgoing {
    let encode = |error: &Error| D::encode_error(error, path, exchange);
    if let Some(route) = D::route(verb, path) {
        return match D::serve(route, exchange)
            .await
            .and_then(|outgoing| exchange.covered(outgoing))
        {
            Ok(outgoing) => outgoing,
            Err(error) => exchange.refuse(error, encode),
        };
    }
    let mut allowed = vec!["GET", "POST", "PATCH", "DELETE"];
    allowed.retain(|verb| D::route(verb, path).is_some());
    if allowed.is_empty() {
        return exchange.refuse(Kind::UnknownRoute.because(D::advice(path)), encode);
    }
    let allowed = allowed.join(", ");
    let error = Kind::MethodNotAllowed.because(format!("This route takes {allowed}."));
    exchange.refuse(error, |error| encode(error).header("allow", allowed))
}

fn no_such_route(path: &[&str]) -> String {
    format!(
        "There is no route /{}. /openapi.json lists them all.",
        excerpt(&path.join("/"), 100)
    )
}

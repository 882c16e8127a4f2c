//! A response's status and headers, in the form that the runtime takes them.

use super::js;
use crate::error::Result;
use crate::http::{Headers, Response};
use std::cell::RefCell;
use std::rc::Rc;
use wasm_bindgen::{JsCast, JsValue};

pub fn build(response: &Response) -> Result<js::Options> {
    let headers = js::Headers::new();
    let add =
        |name, value: &str| js::checked(js::constant(name, |name| headers.append(name, value)));
    if !response.content_type.is_empty() {
        add("content-type", response.content_type)?;
    }
    for (name, value) in &response.headers {
        add(name, value)?;
    }
    let options = js::Options::new();
    options.set_status(response.status);
    options.set_headers(&headers);
    Ok(options)
}

/// The same for a response that names no header twice. It holds only until the next call.
///
/// Copying headers costs the runtime far less than making them. So each shape of response has one
/// template, in which only the values that differ are changed. The code fixes how many shapes there are.
pub fn reuse(response: &Response) -> Result<Rc<js::Options>> {
    thread_local!(static TEMPLATES: RefCell<Vec<Template>> = const { RefCell::new(Vec::new()) });
    TEMPLATES.with_borrow_mut(|templates| {
        if let Some(template) = templates.iter_mut().find(|each| each.fits(response)) {
            template.fill_in(response)?;
            return Ok(template.options.clone());
        }
        let template = Template::of(response)?;
        let options = template.options.clone();
        templates.push(template);
        Ok(options)
    })
}

struct Template {
    status: u16,
    content_type: &'static str,
    headers: Headers,
    /// Of all that can stand for options, a response is the quickest for the runtime to read.
    options: Rc<js::Options>,
    built_headers: js::Headers,
}

impl Template {
    fn of(response: &Response) -> Result<Self> {
        let built = js::checked(js::NewResponse::new(&JsValue::NULL, &build(response)?))?;
        Ok(Self {
            status: response.status,
            content_type: response.content_type,
            headers: response.headers.clone(),
            built_headers: built.unchecked_ref::<js::Message>().headers(),
            options: Rc::new(built.unchecked_into()),
        })
    }

    fn fits(&self, response: &Response) -> bool {
        self.status == response.status
            && self.headers.len() == response.headers.len()
            && is_same(self.content_type, response.content_type)
            && (self.headers.iter().zip(&response.headers))
                .all(|((name, _), (wanted, _))| is_same(name, wanted))
    }

    fn fill_in(&mut self, response: &Response) -> Result<()> {
        for ((name, value), (_, wanted)) in self.headers.iter_mut().zip(&response.headers) {
            if !is_same(value, wanted) {
                js::checked(js::constant(name, |name| {
                    self.built_headers.replace(name, wanted)
                }))?;
                value.clone_from(wanted);
            }
        }
        Ok(())
    }
}

/// Most of these texts are constants, and the wasm compares bytes one at a time.
fn is_same(one: &str, other: &str) -> bool {
    std::ptr::eq(one, other) || one == other
}

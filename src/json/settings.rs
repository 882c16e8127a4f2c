//! Reads settings into types that derive `Deserialize`, as loosely as [`read`] does requests: `null`
//! is absent, a name matches in any letter case, and an error names the field.
//!
//! An empty text is a value like any other, unless its field asks for [`text`] or [`need_text`]. A
//! template that leaves a `scope` or a `token_secret` blank must not open an agent.

use super::read::{self, Object, Raw};
use crate::error::{Error, Kind, Result};
use serde::de::value::StrDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

impl<'a> Object<'a> {
    pub fn settings<T: Deserialize<'a>>(&self) -> Result<T> {
        T::deserialize(Fields(self))
    }
}

pub fn decode<'a, T: Deserialize<'a>>(raw: &'a Raw) -> Result<T> {
    T::deserialize(Value(raw))
}

/// For a `Deserialize` that is one of [`read`]'s decoders.
pub fn with<'a, D: Deserializer<'a>, T>(
    deserializer: D,
    decode: impl FnOnce(&'a Raw) -> Result<T>,
) -> Result<T, D::Error> {
    let raw = <&Raw>::deserialize(deserializer)?;
    // serde carries an error only as text. As JSON it keeps its path, which `custom` reads back.
    decode(raw).map_err(|error| match super::save(&error) {
        Ok(json) => de::Error::custom(json.into_string()),
        Err(_) => de::Error::custom(error),
    })
}

/// For `deserialize_with`: a string, where the empty one means absent.
pub fn text<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(deserializer)?;
    Ok(if text.is_empty() { None } else { Some(text) })
}

/// For `deserialize_with`: a string that must not be empty.
pub fn need_text<'a, D: Deserializer<'a>>(deserializer: D) -> Result<String, D::Error> {
    with(deserializer, |raw| {
        let text = read::string(raw)?;
        if text.is_empty() {
            return Err(Kind::MissingField.because("is required"));
        }
        Ok(text)
    })
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        let text = message.to_string();
        match super::load(text.as_bytes()) {
            Ok(from_decoder) => from_decoder,
            Err(_) => Self::invalid(text),
        }
    }

    fn missing_field(name: &'static str) -> Self {
        read::missing(name)
    }

    fn unknown_field(_name: &str, known: &'static [&'static str]) -> Self {
        read::unknown(known)
    }
}

struct Fields<'o, 'a>(&'o Object<'a>);

impl<'a> Deserializer<'a> for Fields<'_, 'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_struct("", &[], visitor)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _name: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut members = Vec::new();
        for (given, value) in self.0.members() {
            let Some(&name) = known.iter().find(|name| read::same_name(name, given)) else {
                // It is for the type to refuse or ignore.
                members.push((given, value));
                continue;
            };
            if value.get() != "null" {
                members.retain(|(earlier, _)| *earlier != name);
                members.push((name, value));
            }
        }
        visitor.visit_map(Members {
            members: members.into_iter(),
            current: None,
        })
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

struct Members<'o, 'a> {
    members: std::vec::IntoIter<(&'o str, &'a Raw)>,
    current: Option<(&'o str, &'a Raw)>,
}

impl<'a> MapAccess<'a> for Members<'_, 'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.current = self.members.next();
        let Some((name, _)) = self.current else {
            return Ok(None);
        };
        seed.deserialize(StrDeserializer::<Error>::new(name))
            .map(Some)
            .map_err(|error| error.at(name))
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value> {
        let (name, value) = self
            .current
            .ok_or_else(|| Error::internal("a value was read before its name"))?;
        seed.deserialize(Value(value))
            .map_err(|error| error.at(name))
    }
}

struct Items<'a>(std::iter::Enumerate<std::vec::IntoIter<&'a Raw>>);

impl<'a> SeqAccess<'a> for Items<'a> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        let Some((index, item)) = self.0.next() else {
            return Ok(None);
        };
        seed.deserialize(Value(item))
            .map(Some)
            .map_err(|error| error.at_index(index))
    }
}

struct Value<'a>(&'a Raw);

impl<'a> Deserializer<'a> for Value<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_string(read::string(self.0)?)
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(read::boolean(self.0)?)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(Items(read::list(self.0, Ok)?.into_iter().enumerate()))
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        Fields(&read::object(self.0)?).deserialize_struct(name, known, visitor)
    }

    /// This is how a raw value asks for its text.
    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        self.0
            .deserialize_newtype_struct(name, visitor)
            .map_err(Error::internal)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct tuple
        tuple_struct map enum identifier
    }
}

/// Declares a setting's type, whose value is what one of [`read`]'s decoders gives.
macro_rules! setting_type {
    ($(#[$doc:meta])* $visibility:vis $name:ident($value:ty) = $decode:expr) => {
        $(#[$doc])*
        $visibility struct $name(pub $value);

        impl<'a> serde::Deserialize<'a> for $name {
            fn deserialize<D: serde::Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::json::settings::with(deserializer, $decode).map(Self)
            }
        }
    };
}
pub(crate) use setting_type;

setting_type! {
    /// A list of strings, or one string of words.
    pub Words(Vec<String>) = read::words
}

/// A whole number from `LEAST` to `MOST`.
pub struct Count<const LEAST: u32, const MOST: u32>(pub u32);

impl<'a, const LEAST: u32, const MOST: u32> Deserialize<'a> for Count<LEAST, MOST> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        with(deserializer, |raw| read::count_within(raw, LEAST..=MOST)).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Json;

    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Example {
        max_tries: Count<1, 9>,
        name: Option<String>,
        #[serde(default)]
        inner: Vec<Example>,
    }

    fn error(json: &str) -> String {
        decode::<Example>(Json::of(json).raw())
            .err()
            .unwrap()
            .to_string()
    }

    #[test]
    fn other_spellings_and_nulls_read_like_clean_input() {
        let example: Example = decode(Json::of(r#"{"MaxTries":"3","name":null}"#).raw()).unwrap();
        assert_eq!(
            (example.max_tries.0, example.name, example.inner.len()),
            (3, None, 0)
        );
    }

    #[test]
    fn an_error_names_the_whole_path() {
        assert_eq!(
            error(r#"{"max_tries":1,"inner":[{}]}"#),
            "inner[0].max_tries: is required"
        );
        assert_eq!(
            error(r#"{"max_tries":10}"#),
            "max_tries: must be a whole number from 1 to 9"
        );
        assert_eq!(
            error(r#"{"nmae":"a"}"#),
            "nmae: is not known here; use max_tries, name, inner"
        );
    }
}

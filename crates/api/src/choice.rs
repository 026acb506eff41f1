//! Enum settings whose values can be written as `LocalQuorum`, `LOCAL_QUORUM` or `local-quorum`.

/// Defines an enum that deserializes from any spelling that [`is_spelling_of`] accepts.
macro_rules! choice {
    ($(#[$enum_attribute:meta])* $name:ident { $($(#[$variant_attribute:meta])* $variant:ident,)* }) => {
        $(#[$enum_attribute])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, serde::Serialize, utoipa::ToSchema)]
        pub enum $name {
            $($(#[$variant_attribute])* $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                let names = [$(stringify!($variant)),*];
                match names.iter().position(|name| $crate::choice::is_spelling_of(name, &text)) {
                    Some(index) => Ok(Self::ALL[index]),
                    None => Err(serde::de::Error::custom(format!("'{text}' is not one of {}", names.join(", ")))),
                }
            }
        }
    };
}

pub(crate) use choice;

/// Whether `text` equals `name`, ignoring letter case and any `_` or `-` in `text`.
pub fn is_spelling_of(name: &str, text: &str) -> bool {
    name.eq_ignore_ascii_case(&text.replace(['_', '-'], ""))
}

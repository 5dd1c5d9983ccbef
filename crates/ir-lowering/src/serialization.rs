//! Serializes the two types of Cranelift's that machine code holds. Its own feature for that would cover all of its IR.

pub mod library_call {
    use cranelift_codegen::ir::LibCall;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(call: &LibCall, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&call.to_string())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<LibCall, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(|()| de::Error::custom("no such library call"))
    }
}

pub mod primary_map {
    use cranelift_entity::{EntityRef, PrimaryMap};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(
        map: &PrimaryMap<impl EntityRef, impl Serialize>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map.values())
    }

    pub fn deserialize<'de, D: Deserializer<'de>, K: EntityRef, V: Deserialize<'de>>(
        deserializer: D,
    ) -> Result<PrimaryMap<K, V>, D::Error> {
        Vec::deserialize(deserializer).map(PrimaryMap::from)
    }
}

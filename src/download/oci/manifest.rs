//! Picks the one layer of an OCI manifest that holds the content.

use serde::Deserialize;

use crate::download::archive::Packing;
use crate::download::digest::{self, Sum};
use crate::download::error::{Failure, excerpt};

/// Indexes are asked for too, since a registry would otherwise say that the tag does not exist.
pub const ACCEPT: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";
const CHART_CONFIG: &str = "application/vnd.cncf.helm.config.v1+json";
const CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
/// What Helm pushed before 3.7.
const OLD_CHART: &str = "application/tar+gzip";
const TAR: &str = "application/vnd.oci.image.layer.v1.tar";
const TAR_GZIP: &str = "application/vnd.oci.image.layer.v1.tar+gzip";
const MAX_LAYERS: usize = 10;
/// Each costs a request.
const MAX_MEMBERS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Chart,
    Artifact,
}

#[derive(Debug, PartialEq)]
pub struct Layer {
    pub digest: Sum,
    pub size: u64,
    pub packing: Packing,
}

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    config: Descriptor,
    layers: Vec<Descriptor>,
}

#[derive(Deserialize)]
struct Index {
    manifests: Vec<Descriptor>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
    size: u64,
}

/// The manifests that an index lists. Anything else has none.
pub fn members(index: &[u8]) -> Vec<Sum> {
    let listed = serde_json::from_slice::<Index>(index).map(|index| index.manifests).unwrap_or_default();
    listed.iter().filter_map(|member| digest::from_oci(&member.digest)).take(MAX_MEMBERS).collect()
}

/// Layers that are no archive, such as signatures and provenance, are passed over.
pub fn content_layer(manifest: &[u8], purpose: Purpose) -> Result<Layer, Failure> {
    let manifest: Manifest = serde_json::from_slice(manifest).map_err(|_| {
        Failure::BadAnswer("it is no manifest with layers; an index of several images serves only for a `chart` in it")
    })?;
    if manifest.layers.len() > MAX_LAYERS {
        return Err(Failure::BadAnswer("the manifest has more than 10 layers"));
    }
    let is_chart = manifest.config.media_type == CHART_CONFIG;
    if purpose == Purpose::Chart && !is_chart {
        return Err(Failure::BadAnswer("it is no Helm chart; for other artifacts, give an oci:// URL and no `chart`"));
    }
    let is_content = |kind: &str| match is_chart {
        true => kind == CHART || (kind == OLD_CHART && purpose == Purpose::Chart),
        false => ["tar", "tar+gzip", "tar.gzip"].iter().any(|end| kind.ends_with(end)),
    };
    let layers: Vec<_> = manifest.layers.iter().filter(|layer| is_content(&layer.media_type)).collect();
    let [layer] = layers[..] else { return Err(Failure::LayerCount(layers.len())) };
    let packing = match layer.media_type.as_str() {
        kind if is_chart || kind == CHART => Packing::Chart,
        TAR_GZIP => Packing::TarGzip,
        TAR => Packing::Tar,
        other => return Err(Failure::LayerType(excerpt(other))),
    };
    let digest = digest::from_oci(&layer.digest).ok_or(Failure::BadAnswer("its layer has no SHA-256 digest"))?;
    Ok(Layer { digest, size: layer.size, packing })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pick(config: &str, layers: &[&str], purpose: Purpose) -> Result<Packing, Failure> {
        let layer = |kind| json!({"mediaType": kind, "digest": digest::to_oci(&[0; 32]), "size": 1});
        let manifest = json!({"config": {"mediaType": config}, "layers": Vec::from_iter(layers.iter().map(layer))});
        content_layer(manifest.to_string().as_bytes(), purpose).map(|layer| layer.packing)
    }

    #[test]
    fn takes_exactly_one_layer_of_a_known_type() {
        let (provenance, docker) = ("application/vnd.cncf.helm.chart.provenance.v1.prov", "a/vnd.docker.diff.tar.gzip");
        for (config, layers, expected) in [
            ("", &[TAR_GZIP, "application/json"][..], Ok(Packing::TarGzip)),
            ("", &[TAR], Ok(Packing::Tar)),
            ("", &[CHART], Ok(Packing::Chart)),
            (CHART_CONFIG, &[provenance, TAR, CHART], Ok(Packing::Chart)),
            ("", &[TAR, TAR_GZIP], Err(Failure::LayerCount(2))),
            ("", &["application/yaml"], Err(Failure::LayerCount(0))),
            ("", &[docker], Err(Failure::LayerType(docker.into()))),
            ("", &["a"; 11], Err(Failure::BadAnswer("the manifest has more than 10 layers"))),
        ] {
            assert_eq!(pick(config, layers, Purpose::Artifact), expected, "{layers:?}");
        }
        assert_eq!(pick(CHART_CONFIG, &[OLD_CHART], Purpose::Chart), Ok(Packing::Chart));
        assert!(pick("", &[TAR_GZIP], Purpose::Chart).unwrap_err().to_string().contains("no Helm chart"));
    }
}

//! Pictures, stored at the resolution at which they are drawn.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::heatmap::{MAX_SIDE, MISSING};

/// Eight-bit samples, row by row from the top, with each pixel's channels together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) channels: usize,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub(crate) samples: Vec<u8>,
}

impl Picture {
    /// A grey picture of one channel, or a colour one of three. A large one keeps every n-th pixel.
    pub fn new(width: usize, height: usize, channels: usize, samples: &[u8]) -> Self {
        let stride = width.max(height).div_ceil(2 * MAX_SIDE).max(1);
        let pixels =
            (0..height).step_by(stride).flat_map(|y| (0..width).step_by(stride).map(move |x| y * width + x));
        let samples = pixels.flat_map(|pixel| &samples[pixel * channels..][..channels]).copied().collect();
        Self { width: width.div_ceil(stride), height: height.div_ceil(stride), channels, samples }
    }

    /// The samples that were kept.
    pub fn samples(&self) -> &[u8] {
        &self.samples
    }

    /// One sample. A stored picture may have been edited, so one that is not there reads as missing.
    pub(crate) fn at(&self, x: usize, y: usize, channel: usize) -> u8 {
        let index = y.wrapping_mul(self.width).wrapping_add(x).wrapping_mul(self.channels);
        self.samples.get(index.wrapping_add(channel % self.channels.max(1))).copied().unwrap_or(MISSING)
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

//! The short-time Fourier transform.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use rankfold_linalg::faer::RowRef;
use rankfold_linalg::{Error, Mat, MatRef, Result, c64};
use realfft::{RealFftPlanner, RealToComplex};

/// Hann-windowed frames that overlap by half. Frame `t` is centred on sample `t·frame/2`, and the signal is
/// zero beyond its ends, so the windows add up to one at every sample.
#[derive(Clone)]
pub struct Stft {
    window: Vec<f64>,
    transform: Arc<dyn RealToComplex<f64>>,
}

impl Stft {
    /// The longest frame, in samples.
    pub const MAX_FRAME: usize = 1 << 20;

    /// A transform with `frame` samples in a frame.
    pub fn new(frame: usize) -> Result<Self> {
        if !(4..=Self::MAX_FRAME).contains(&frame) || !frame.is_multiple_of(2) {
            let problem = format!("must be an even number from 4 to {}, not {frame}", Self::MAX_FRAME);
            return Err(Error::option("frame", problem));
        }
        let window = (0..frame).map(|i| (PI * i as f64 / frame as f64).sin().powi(2)).collect();
        Ok(Self { window, transform: RealFftPlanner::new().plan_fft_forward(frame) })
    }

    /// The same transform of the signal times `gain`.
    pub(crate) fn amplified(mut self, gain: f64) -> Self {
        self.window.iter_mut().for_each(|weight| *weight *= gain);
        self
    }

    /// The samples from one frame to the next.
    pub fn hop(&self) -> usize {
        self.window.len() / 2
    }

    /// The number of frequencies. Bin `f` is at `f/frame` cycles a sample.
    pub fn bins(&self) -> usize {
        self.hop() + 1
    }

    /// The spectra of one signal, as bins × frames.
    pub fn forward(&self, signal: RowRef<f64>) -> Mat<c64> {
        let frames = signal.ncols().div_ceil(self.hop()) + 1;
        let mut spectra = Mat::zeros(self.bins(), frames);
        let (mut buffer, mut scratch) = (self.transform.make_input_vec(), self.transform.make_scratch_vec());
        for frame in 0..frames {
            buffer.fill(0.0);
            let (samples, first) = self.overlap(frame, signal.ncols());
            let terms = self.window[first..].iter().zip(signal.subcols(samples.start, samples.len()).iter());
            buffer[first..].iter_mut().zip(terms).for_each(|(out, (weight, sample))| *out = weight * sample);
            self.transform
                .process_with_scratch(&mut buffer, spectra.col_as_slice_mut(frame), &mut scratch)
                .expect("the buffers have the planned lengths");
        }
        spectra
    }

    /// The first `length` samples of the signal with these spectra, by overlapping and adding.
    pub fn inverse(&self, spectra: MatRef<c64>, length: usize) -> Vec<f64> {
        assert_eq!(spectra.nrows(), self.bins());
        let transform = RealFftPlanner::new().plan_fft_inverse(self.window.len());
        let (mut signal, mut buffer) = (vec![0.0; length], transform.make_output_vec());
        for (frame, spectrum) in spectra.col_iter().enumerate() {
            let mut spectrum: Vec<c64> = spectrum.iter().copied().collect();
            (spectrum[0].im, spectrum[self.hop()].im) = (0.0, 0.0);
            transform.process(&mut spectrum, &mut buffer).expect("the buffers have the planned lengths");
            let (samples, first) = self.overlap(frame, length);
            samples.zip(first..).for_each(|(sample, i)| signal[sample] += buffer[i] / buffer.len() as f64);
        }
        signal
    }

    /// The samples that a frame covers, and where in the frame the first of them lies.
    fn overlap(&self, frame: usize, length: usize) -> (Range<usize>, usize) {
        let hop = self.hop();
        (frame.saturating_sub(1) * hop..length.min((frame + 1) * hop), if frame == 0 { hop } else { 0 })
    }
}

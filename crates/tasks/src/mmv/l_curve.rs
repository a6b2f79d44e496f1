//! Solutions along a path of λ.

use rankfold_admm_core::Observer;
use rankfold_formats::Labels;
use rankfold_linalg::{AnyMatrix, Mat, c64};
use rankfold_mmv_doa::mmv::{self, PathPoint, Problem};
use rankfold_viz::{Axis, Figure, Panel, Plot, Series, Style, short_number};

use super::{Dictionary, Input, Options, Working};
use crate::{Error, NamedFigure, Report, Result};

/// A path spans three decades of λ in twenty values.
const PATH_DECADES: f64 = 3.0;
const PATH_VALUES: f64 = 20.0;

/// The solutions along a path of λ, from the largest down.
#[derive(Debug, Clone)]
pub struct LCurve {
    /// One for each λ.
    pub points: Vec<PathPoint>,
}

impl LCurve {
    /// Solves from just under λmax down to `lowest`, which by default is a thousandth of that.
    pub fn new(
        input: &Input,
        options: &Options,
        lowest: Option<f64>,
        observer: &mut dyn Observer,
    ) -> Result<Self> {
        fn trace<T: Working>(
            [a, y]: [&AnyMatrix; 2],
            weights: Option<&[f64]>,
            options: &Options,
            lowest: Option<f64>,
            observer: &mut dyn Observer,
        ) -> Result<Vec<PathPoint>> {
            let (a, y) = (T::view(a), T::view(y));
            let problem = Problem { dictionary: (*a).as_ref(), measurements: (*y).as_ref(), weights };
            let highest = problem.lambda_max()?;
            let lowest = lowest.unwrap_or(highest / 10f64.powf(PATH_DECADES)).max(1e-12 * highest);
            let rising =
                (0..).map(|step| lowest * 10f64.powf(PATH_DECADES * f64::from(step) / (PATH_VALUES - 1.0)));
            let mut lambdas: Vec<f64> = rising.take_while(|&lambda| lambda < 0.999 * highest).collect();
            lambdas.reverse();
            Ok(mmv::path(problem, &lambdas, options, observer)?)
        }
        rankfold_linalg::require_positive("path_from", lowest)?;
        let Dictionary::Matrix(file) = &input.dictionary else {
            return Err(Error::Usage("`path` needs a dictionary from a file".into()));
        };
        let Options { tol, max_iter, time_limit, .. } = *options;
        let options = Options { tol, max_iter, time_limit, ..Options::default() };
        let trace = if input.is_complex() { trace::<c64> } else { trace::<f64> };
        let data = [&file.matrix, &input.measurements.matrix];
        Ok(Self { points: trace(data, input.weights.as_deref(), &options, lowest, observer)? })
    }

    /// The point at which the curve bends.
    pub fn corner(&self) -> Option<&PathPoint> {
        mmv::corner(&self.points).map(|index| &self.points[index])
    }

    /// Adds the corner to the report of a solve, with a warning if the path was cut short.
    pub fn describe(&self, report: Report) -> Report {
        let mut report = report.with("corner_lambda", self.corner().map(|corner| corner.lambda));
        if let Some(last) = self.points.last().filter(|last| !last.report.status.is_success()) {
            report.warnings.push(format!("the path ends early, at λ = {}", short_number(last.lambda)));
            report.status = last.report.status;
        }
        report
    }

    /// A row for each λ, under named columns.
    pub fn table(&self) -> (AnyMatrix, Labels) {
        let row = |PathPoint { lambda, misfit, size, support, report }: &PathPoint| {
            let [objective, gap] = [report.objective, report.gap].map(|value| value.unwrap_or(f64::NAN));
            [*lambda, *misfit, *size, support.len() as f64, objective, gap]
        };
        let names = ["lambda", "misfit", "x_norm", "active_rows", "objective", "gap"].map(str::to_owned);
        let matrix = Mat::from_fn(self.points.len(), names.len(), |i, j| row(&self.points[i])[j]);
        (matrix.into(), Labels { columns: Some(names.to_vec()), ..Labels::default() })
    }

    /// `‖X‖` against `‖Y − A·X‖`, and the corner.
    pub fn series(&self) -> Vec<Series> {
        let place = |point: &PathPoint| (point.misfit, point.size);
        let corner = self.corner().map(|corner| {
            Series::new(
                format!("corner, at λ = {}", short_number(corner.lambda)),
                Style::Points,
                [place(corner)],
            )
        });
        [Series::new("solutions", Style::Marked, self.points.iter().map(place))]
            .into_iter()
            .chain(corner)
            .collect()
    }

    /// The curve on logarithmic axes.
    pub fn figure(&self) -> NamedFigure {
        let plot = Plot { x: Axis::log("‖Y − AX‖"), y: Axis::log("‖X‖"), series: self.series() };
        ("l-curve".into(), Figure::new("L-curve", vec![Panel::new("", plot)]))
    }
}

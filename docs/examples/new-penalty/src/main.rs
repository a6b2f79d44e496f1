//! One new penalty, run in the textbook methods of all four problems.

use rankfold_admm_core::{Driver, Fixed, Geometric, Limits, Silent};
use rankfold_linalg::random::{gaussian, seeded};
use rankfold_linalg::{Mat, Observed, Result, norm, product};
use rankfold_mmv_doa::mmv;
use rankfold_prox_ops::{Columnwise, Entrywise, Rowwise, Shrink, Soft, Spectral};

/// The minimax concave penalty: `λx − x²/2γ` up to `x = γλ`, and flat from there, so large sizes keep all.
struct Mcp {
    lambda: f64,
    gamma: f64,
}

impl Shrink for Mcp {
    fn shrink(&self, size: f64, step: f64) -> f64 {
        match size {
            _ if size <= self.cutoff(step) => 0.0,
            _ if size >= self.gamma * self.lambda => size,
            _ => (size - step * self.lambda) / (1.0 - step / self.gamma),
        }
    }

    fn penalty(&self, size: f64) -> f64 {
        let size = size.min(self.gamma * self.lambda);
        self.lambda * size - size * size / (2.0 * self.gamma)
    }

    fn cutoff(&self, step: f64) -> f64 {
        self.lambda * step.min((step * self.gamma).sqrt())
    }
}

fn show(problem: &str, found: &Mat<f64>, truth: &Mat<f64>, at_most: f64) {
    let error = norm((found - truth).as_ref()) / norm(truth.as_ref());
    println!("{problem}: relative error {error:.1e}");
    assert!(error < at_most);
}

fn main() -> Result<()> {
    let generator = &mut seeded(1);
    let truth =
        product(gaussian::<f64>(80, 2, generator).as_ref(), gaussian::<f64>(2, 40, generator).as_ref());
    let chance = gaussian::<f64>(80, 40, generator);
    let spoilt = |above: f64, by: f64| {
        Mat::from_fn(80, 40, |i, j| truth[(i, j)] + if chance[(i, j)] > above { by } else { 0.0 })
    };

    let mut on_entries = Entrywise::new(Mcp { lambda: 0.11, gamma: 50.0 });
    let operators = rankfold_rpca::Operators { sparse: Some(&mut on_entries), ..Default::default() };
    let parts = rankfold_rpca::alm(spoilt(1.6, 20.0).as_ref(), operators, &Default::default(), &mut Silent)?;
    show("robust PCA", &parts.dense_low_rank(), &truth, 1e-3);

    let holed = spoilt(0.5, f64::NAN);
    let on_spectrum = Spectral::new(Mcp { lambda: 5.0, gamma: 3.0 });
    let options = rankfold_mc::Options { rho: Some(1.0), ..Default::default() };
    let completion = rankfold_mc::admm_with(
        &Observed::from_dense(holed.as_ref())?,
        on_spectrum,
        Fixed,
        &options,
        &mut Silent,
    )?;
    show("completion", &completion.estimate(), &truth, 1e-3);

    let dictionary = gaussian::<f64>(30, 80, generator);
    let rows = Mat::from_fn(80, 5, |i, j| if i % 30 == 7 { 1.0 + j as f64 } else { 0.0 });
    let measurements = product(dictionary.as_ref(), rows.as_ref());
    let data = mmv::LeastSquares::new(dictionary.as_ref(), measurements.as_ref())?;
    let on_rows = Rowwise::new(Mcp { lambda: 20.0, gamma: 0.2 });
    let (found, _) =
        mmv::admm(data, on_rows, 30.0, Fixed, Driver::new(Limits::new(1e-8, 2000), &mut Silent))?;
    show("joint-sparse recovery", &found, &rows, 1e-3);

    let settings = rankfold_hrmc::Preset::Subspaces.settings();
    let operators = rankfold_hrmc::Operators {
        coefficients: &mut Entrywise::new(Mcp { lambda: 1.0, gamma: 3.0 }),
        errors: &mut Columnwise::new(Soft { lambda: settings.lambda }),
        schedule: &mut Geometric { growth: settings.growth, limit: 1e6 },
    };
    let table =
        rankfold_hrmc::complete_with(holed.as_ref(), settings, operators, &Default::default(), &mut Silent)?;
    show("high-rank completion", &table.filled, &truth, 0.1);
    Ok(())
}

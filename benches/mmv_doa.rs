//! Joint-sparse recovery and direction finding.

use criterion::Criterion;
use rankfold_mmv_doa::{doa, mmv};
use rankfold_synth::arrays::LineScene;
use rankfold_synth::joint_sparse::{Dictionary, JointSparse};

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let cases = [
        ("gaussian", [256, 2048, 50, 40], Dictionary::Gaussian, 0.1),
        ("gaussian-dense", [256, 2048, 50, 40], Dictionary::Gaussian, 0.02),
        ("coherent", [300, 7500, 20, 10], Dictionary::LeadField, 0.1),
        ("large-support", [1000, 4000, 20, 300], Dictionary::Gaussian, 0.046),
    ];
    for (name, [sensors, atoms, vectors, active], dictionary, share) in cases {
        let problem = JointSparse { sensors, atoms, vectors, active, noise: 0.1, dictionary }
            .generate::<f64>(1)
            .unwrap();
        let options = mmv::Options::with_lambda_share(share);
        criterion.bench_function(&format!("mmv/{name}"), |timer| {
            timer.iter(|| mmv::solve(problem.dictionary.as_ref(), problem.measurements.as_ref(), &options))
        });
    }

    let base = LineScene { jitter: 0.5, ..LineScene::default() };
    let scenes = [
        ("base", base.clone()),
        ("close", LineScene { angles: vec![24.0, 26.0], ..base.clone() }),
        ("coherent", LineScene { coherent: true, ..base }),
    ];
    for (name, scene) in scenes {
        // The search's length depends on the draw, so the draws take turns.
        let draws: Vec<_> = (0..300).map(|seed| scene.generate(seed).unwrap().snapshots).collect();
        let mut turns = draws.iter().cycle();
        criterion.bench_function(&format!("doa/{name}"), |timer| {
            timer.iter(|| turns.next().map(|draw| doa::locate(draw.as_ref(), &doa::Options::default())))
        });
    }
    criterion.final_summary();
}

//! A caller's own method beside the built-in ones. Give a folder, and it gets the tables and figures.

use rankfold_experiment::problems::rpca::{Instance, Rpca, Split};
use rankfold_experiment::{Experiment, Registry, Result, Runner};
use rankfold_linalg::thin_svd;

const SPEC: &str = r#"(
    problem: "rpca",
    title: "Plain PCA beside robust PCA",
    seed: 1,
    trials: 5,
    data: corrupted(rows: 100, cols: 80, rank: 4),
    methods: [(name: "auto"), (name: "plain PCA", registered: "pca", settings: {"rank": 4})],
    sweep: [{"data.outliers": [0.001, 0.01, 0.1]}],
    tables: [(name: "errors", columns: [(of: "error")])],
    figures: [(name: "errors", panels: [(draw: lines, x: "data.outliers", of: ["error"], axis: (log: true))])],
)"#;

fn main() -> Result<()> {
    let registry = Registry::default().with_method::<Rpca>("pca", |instance: &Instance, settings| {
        let data = instance.input.file.matrix.cast::<f64>();
        let mut svd = thin_svd(data.as_ref())?;
        svd.truncate(settings["rank"].as_u64().unwrap_or(1) as usize);
        let low_rank = svd.expand();
        Ok((Split { sparse: (data - &low_rank).into(), low_rank: low_rank.into(), noise: None }, None))
    });
    let results = Experiment::parse(SPEC, "own-method.ron".as_ref(), &registry)?.run(&Runner::default())?;
    assert!(results.failures().is_empty());
    println!("{}", results.present().tables[0]);
    std::env::args_os().nth(1).map_or(Ok(()), |folder| results.write(folder.as_ref(), Default::default()))
}

//! Completes generated ratings by 480,000 users of 18,000 items. The argument is how many millions there are,
//! and the users go in proportion. The default of 100 needs about 5 GB of memory.

use std::error::Error;
use std::time::Instant;

use rankfold_mc::{Options, complete};
use rankfold_synth::completion::Ratings;

fn main() -> Result<(), Box<dyn Error>> {
    let millions: usize = std::env::args().nth(1).map_or(Ok(100), |millions| millions.parse())?;
    let settings = Ratings {
        users: 4800 * millions,
        items: 18_000,
        rank: 10,
        ratings: millions * 1_000_000,
        noise: 0.5,
    };
    let data = settings.generate(1)?.observed;
    println!("{} ratings over {}×{}", data.count(), settings.users, settings.items);

    let started = Instant::now();
    let found = complete(&data, &Options::default())?;
    let (report, error) = (&found.report, found.learned.and_then(|learned| learned.held_back_rmse));
    println!("{} after {} sweeps and {:.1?}", report.status, report.iterations, started.elapsed());
    println!("rank {}, held-back RMSE {:.3}", found.low_rank.rank(), error.unwrap_or(f64::NAN));
    Ok(())
}

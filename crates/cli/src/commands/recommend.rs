//! `rankfold recommend`.

#[derive(Debug, clap::Args)]
pub struct Arguments {}

impl Arguments {
    pub fn run(self) -> crate::Result<crate::Exit> {
        Ok(crate::Exit::Usage)
    }
}

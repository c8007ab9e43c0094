//! `cuwhy export`: the timeline for other tools.

pub mod parquet;
pub mod perfetto;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// One file, for ui.perfetto.dev
    Perfetto,
    /// A folder of tables, for DuckDB or Spark
    Parquet,
}

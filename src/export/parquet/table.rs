//! Writes rows to a Parquet file, a group at a time.

use crate::files::create_new;
use anyhow::Result;
use parquet::basic::{Compression, Encoding};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use std::fs::File;
use std::path::Path;

const GROUP_ROWS: usize = 1 << 17;

/// A column's type, and how a row gives its value. Spark has no unsigned integers.
pub enum Column<R> {
    Integer(fn(&R) -> Option<u64>),
    /// An integer that seldom repeats.
    Measure(fn(&R) -> Option<u64>),
    Real(fn(&R) -> Option<f64>),
    Flag(fn(&R) -> Option<bool>),
    Text(fn(&R) -> Option<ByteArray>),
}

pub struct Table<'a, R> {
    file: SerializedFileWriter<File>,
    columns: &'a [(&'a str, Column<R>)],
    /// The first column of every table.
    pid: u64,
    rows: Vec<R>,
}

fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

fn write<T: DataType>(
    column: &mut SerializedColumnWriter,
    values: impl Iterator<Item = Option<T::T>>,
) -> Result<()> {
    let mut is_there = Vec::new();
    let values: Vec<_> =
        values.inspect(|it| is_there.push(it.is_some().into())).flatten().collect();
    column.typed::<T>().write_batch(&values, Some(&is_there), None)?;
    Ok(())
}

impl<'a, R> Table<'a, R> {
    pub fn create(path: &Path, pid: u64, columns: &'a [(&'a str, Column<R>)]) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_writer_version(WriterVersion::PARQUET_1_0)
            .set_compression(Compression::SNAPPY);
        let mut fields = String::from("optional int64 pid;");
        for (name, column) in columns {
            fields += &match column {
                Column::Integer(_) | Column::Measure(_) => format!("optional int64 {name};"),
                Column::Real(_) => format!("optional double {name};"),
                Column::Flag(_) => format!("optional boolean {name};"),
                Column::Text(_) => format!("optional binary {name} (string);"),
            };
            if let Column::Measure(_) = column {
                properties = properties
                    .set_column_dictionary_enabled((*name).into(), false)
                    .set_column_encoding((*name).into(), Encoding::DELTA_BINARY_PACKED);
            }
        }
        let schema = parse_message_type(&format!("message table {{ {fields} }}"))?;
        let file = create_new(path, true)?;
        let file = SerializedFileWriter::new(file, schema.into(), properties.build().into())?;
        Ok(Self { file, columns, pid, rows: Vec::new() })
    }

    pub fn add(&mut self, row: R) -> Result<()> {
        self.rows.push(row);
        if self.rows.len() == GROUP_ROWS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        if let Some(mut to) = group.next_column()? {
            write::<Int64Type>(&mut to, self.rows.iter().map(|_| Some(signed(self.pid))))?;
            to.close()?;
        }
        for (_, column) in self.columns {
            let (Some(mut to), rows) = (group.next_column()?, self.rows.iter()) else { break };
            match column {
                Column::Integer(get) | Column::Measure(get) => {
                    write::<Int64Type>(&mut to, rows.map(|row| get(row).map(signed)))
                }
                Column::Real(get) => write::<DoubleType>(&mut to, rows.map(get)),
                Column::Flag(get) => write::<BoolType>(&mut to, rows.map(get)),
                Column::Text(get) => write::<ByteArrayType>(&mut to, rows.map(get)),
            }?;
            to.close()?;
        }
        group.close()?;
        self.rows.clear();
        Ok(())
    }

    /// With no rows, the file still gives the table its schema.
    pub fn finish(mut self) -> Result<()> {
        if !self.rows.is_empty() {
            self.flush()?;
        }
        self.file.close()?;
        Ok(())
    }
}

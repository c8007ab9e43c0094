//! One HTML file that needs nothing else. Text and tables are written here, through a template that
//! escapes whatever it is given. The script draws the plots, and sorts the tables.

mod charts;
pub mod comparison;
mod document;
mod machine;
mod parts;
pub mod proof;
pub mod report;
mod table;
mod timeline;
mod work;

//! Tests through the real binary and a real PostgreSQL.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod applying;
mod architecture;
mod business;
mod command_line;
mod copies;
mod data_areas;
mod demo;
mod docs;
mod doctor;
mod doctor_report;
mod embedding;
mod faults;
mod feed;
mod format1;
mod inspect;
mod jtopen;
mod large_library;
mod library;
mod lobs;
mod map;
mod map_objects;
mod monitoring;
mod odd_names;
mod promotion;
mod raw_requests;
mod receivers;
mod routine;
mod saved_text;
mod server;
mod simulation;
mod stand_in;
mod story;
mod support;
mod sync;
mod way_back;

use jrnsync::demo::writer;

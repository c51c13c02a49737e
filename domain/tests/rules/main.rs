//! The rules, with no server. One binary, to build fast.

mod memory;
mod model;
mod outside;
mod properties;
mod reading;
mod scenarios;
mod simulation;

//! The worker's source is embedded as a folder, whose changes Cargo would not otherwise notice.

fn main() {
    println!("cargo::rerun-if-changed=worker");
}

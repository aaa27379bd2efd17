fn main() {
    // Cargo does not see a file that is added to an embedded folder.
    println!("cargo::rerun-if-changed=expectations");
    println!("cargo::rerun-if-changed=faults");
}

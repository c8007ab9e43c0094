fn main() {
    // As the real driver is linked.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1,-Bsymbolic");
}

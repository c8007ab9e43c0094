//! Declares driver functions.

/// A function's exported name and address.
pub type Export = (&'static str, *const ());

/// Each body returns a `status::Result` and may use its arguments as the driver documents them.
/// The module gains an `exports` function for `cuGetProcAddress`.
macro_rules! exports {
    ($(fn $name:ident($($argument:tt: $type:ty),* $(,)?) $body:block)*) => {
        $(
            #[unsafe(no_mangle)]
            #[allow(unsafe_op_in_unsafe_fn, clippy::redundant_closure_call)]
            pub unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
                $crate::status::report(stringify!($name), (|| $body)())
            }
        )*

        pub fn exports() -> Vec<$crate::export::Export> {
            vec![$((stringify!($name), $name as *const ())),*]
        }
    };
}

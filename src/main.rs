//! The `dlock` binary.

fn main() -> std::process::ExitCode {
    // Here and not in the library, which a static build compiles without this feature.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if cfg!(target_feature = "crt-static") {
        look_up_names_without_modules();
    }
    dlock::cli::main()
}

/// A static glibc loads the modules that the host's nsswitch.conf names. They are made for the host's glibc, and
/// crash it. `files` and `dns` are built in.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn look_up_names_without_modules() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    // `passwd` gives the home directory when HOME is not set. The program reads no other database.
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings, and no other thread runs yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

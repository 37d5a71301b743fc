//! dlock

#[cfg(feature = "operator")]
#[doc(hidden)]
pub mod backend;

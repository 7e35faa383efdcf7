//! eksmith

//! Davit as `libjvm`, for C hosts and for `java -XXaltjvm`. The VM's own crates export all its functions.

use davit as _;

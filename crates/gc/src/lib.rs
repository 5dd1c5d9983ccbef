//! The heap and its collectors.

//! Class metadata, loading, linking and resolution.

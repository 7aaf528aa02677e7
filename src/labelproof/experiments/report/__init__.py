"""The pages, tables and figures of a benchmark and of a study."""

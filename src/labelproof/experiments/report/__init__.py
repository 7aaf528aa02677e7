"""Reports of benchmarks and studies."""

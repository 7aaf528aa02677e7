"""What every other package needs: errors, registries, progress, and safe writing of results."""

"""Table files, from raw cells to typed columns, and the CSV files that labelproof writes."""

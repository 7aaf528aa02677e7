"""Label review: the page, its log of answers, and the export of corrected data."""
